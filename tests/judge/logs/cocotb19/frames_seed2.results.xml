<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="2" />
    <testcase name="frames" classname="tb_dut" file="/src/tb_dut.py" lineno="23" time="0.00022912025451660156" sim_time_ns="12.001" ratio_time="52378.60801664932">
      <failure message="Test failed with RANDOM_SEED=2" />
    </testcase>
  </testsuite>
</testsuites>
