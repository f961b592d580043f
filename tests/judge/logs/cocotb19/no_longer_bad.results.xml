<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882328" />
    <testcase name="no_longer_bad" classname="tb_dut" file="/src/tb_dut.py" lineno="18" time="0.0001742839813232422" sim_time_ns="1.001" ratio_time="5743.499731874144">
      <failure message="Test failed with RANDOM_SEED=1798882328" />
    </testcase>
  </testsuite>
</testsuites>
