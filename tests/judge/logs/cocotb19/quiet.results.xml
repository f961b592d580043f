<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882356" />
    <testcase name="frames" classname="tb_dut" file="/src/tb_dut.py" lineno="23" time="0.000274658203125" sim_time_ns="27.001" ratio_time="98307.6408888889">
      <failure message="Test failed with RANDOM_SEED=1798882356" />
    </testcase>
  </testsuite>
</testsuites>
