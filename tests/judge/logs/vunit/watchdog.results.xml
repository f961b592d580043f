<testsuite name="testsuite" errors="0" failures="1" skipped="0" tests="1" hostname="sim1"><testcase classname="lib.tb_v" name="watchdog" time="0.1"><system-out>      1000000000 fs - runner               -   ERROR - Test runner timeout after 1000000000 fs.
/opt/venv/lib/python3.13/site-packages/vunit/vhdl/core/src/core_pkg.vhd:84:7:@1us:(report failure): Stop simulation on log level error
ghdl:error: report failed
  instance: /tb_v/P1
ghdl:error: simulation failed
</system-out><failure message="Failed" /></testcase></testsuite>