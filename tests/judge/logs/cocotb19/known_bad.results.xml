<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882324" />
    <testcase name="known_bad" classname="tb_dut" file="/src/tb_dut.py" lineno="12" time="0.0001544952392578125" sim_time_ns="0.001" ratio_time="6.472691358024692" />
  </testsuite>
</testsuites>
