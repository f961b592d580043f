<testsuite name="testsuite" errors="0" failures="1" skipped="0" tests="1" hostname="sim1"><testcase classname="lib.tb_v" name="sum" time="0.1"><system-out>         5000000 fs - check                -   ERROR - sum - Got 3. Expected 4.
/opt/venv/lib/python3.13/site-packages/vunit/vhdl/core/src/core_pkg.vhd:84:7:@5ns:(report failure): Stop simulation on log level error
ghdl:error: report failed
  instance: /tb_v/P0
ghdl:error: simulation failed
</system-out><failure message="Failed" /></testcase></testsuite>