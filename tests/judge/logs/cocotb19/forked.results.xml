<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882337" />
    <testcase name="forked" classname="tb_dut" file="/src/tb_dut.py" lineno="38" time="0.0002472400665283203" sim_time_ns="2.001" ratio_time="8093.348412729026">
      <failure message="Test failed with RANDOM_SEED=1798882337" />
    </testcase>
  </testsuite>
</testsuites>
