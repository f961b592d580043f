<testsuite name="testsuite" errors="0" failures="0" skipped="0" tests="1" hostname="sim1"><testcase classname="lib.tb_v" name="good" time="0.1"><system-out>               0 fs - default              -    INFO - ERROR: path covered
simulation stopped @0ms with status 0
</system-out></testcase></testsuite>