<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882379" />
    <testcase name="logs_an_error" classname="tb_dut" file="/src/tb_dut.py" lineno="6" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="known_bad" classname="tb_dut" file="/src/tb_dut.py" lineno="12" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="no_longer_bad" classname="tb_dut" file="/src/tb_dut.py" lineno="18" time="0" sim_time_ns="0" ratio_time="0">
      <skipped />
    </testcase>
    <testcase name="frames" classname="tb_dut" file="/src/tb_dut.py" lineno="23" time="0.0004715919494628906" sim_time_ns="15.0" ratio_time="31807.15874620829">
      <failure error_type="AssertionError" error_msg="assert b'0\xf1\xa8V\x10\xc6)$6\xd6\xf1\xde\xc6\xf2V' == (b'0\xf1\xa8V\x10\xc6)$6\xd6\xf1\xde\xc6\xf2' + b'?')" />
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