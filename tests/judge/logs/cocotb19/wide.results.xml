<testsuites name="results">
  <testsuite name="all" package="all">
    <property name="random_seed" value="1798882361" />
    <testcase name="frames" classname="tb_dut" file="/src/tb_dut.py" lineno="23" time="0.00020766258239746094" sim_time_ns="10.001" ratio_time="48159.855687715266">
      <failure message="Test failed with RANDOM_SEED=1798882361" />
    </testcase>
  </testsuite>
</testsuites>
