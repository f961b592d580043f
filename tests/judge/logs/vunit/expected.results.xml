<testsuite name="testsuite" errors="0" failures="0" skipped="0" tests="1" hostname="sim1"><testcase classname="lib.tb_v" name="expected" time="0.1"><system-out>               0 fs - default              -   ERROR - on purpose
simulation stopped @0ms with status 0
</system-out></testcase></testsuite>