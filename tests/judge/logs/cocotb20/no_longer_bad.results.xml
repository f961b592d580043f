<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882377" />
    <testcase name="logs_an_error" classname="tb_dut" file="/src/tb_dut.py" lineno="6" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="known_bad" classname="tb_dut" file="/src/tb_dut.py" lineno="12" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="no_longer_bad" classname="tb_dut" file="/src/tb_dut.py" lineno="18" time="0.00010633468627929688" sim_time_ns="1.0" ratio_time="9404.269058295964">
      <failure error_type="NoneType" error_msg="None" />
    </testcase>
    <testcase name="frames" classname="tb_dut" file="/src/tb_dut.py" lineno="23" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="trips" classname="tb_dut" file="/src/tb_dut.py" lineno="30" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="forked" classname="tb_dut" file="/src/tb_dut.py" lineno="38" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="opens" classname="tb_dut" file="/src/tb_dut.py" lineno="48" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="hangs" classname="tb_dut" file="/src/tb_dut.py" lineno="53" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
  </testsuite>
</testsuites>