<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882319" />
    <testcase name="logs_an_error" classname="tb_dut" file="/src/tb_dut.py" lineno="6" time="0.00028014183044433594" sim_time_ns="1.001" ratio_time="3573.1900459574463" />
  </testsuite>
</testsuites>
