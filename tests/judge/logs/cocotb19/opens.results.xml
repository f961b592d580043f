<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882342" />
    <testcase name="opens" classname="tb_dut" file="/src/tb_dut.py" lineno="48" time="0.0001423358917236328" sim_time_ns="0.001" ratio_time="7.025634840871022">
      <failure message="Test failed with RANDOM_SEED=1798882342" />
    </testcase>
  </testsuite>
</testsuites>
