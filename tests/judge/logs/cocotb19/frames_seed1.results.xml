<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1" />
    <testcase name="frames" classname="tb_dut" file="/src/tb_dut.py" lineno="23" time="0.00024509429931640625" sim_time_ns="28.001" ratio_time="114245.82325291829">
      <failure message="Test failed with RANDOM_SEED=1" />
    </testcase>
  </testsuite>
</testsuites>
