<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882333" />
    <testcase name="trips" classname="tb_dut" file="/src/tb_dut.py" lineno="30" time="0.0003829002380371094" sim_time_ns="2.001" ratio_time="5225.9042988792025" />
  </testsuite>
</testsuites>
