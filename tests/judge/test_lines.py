"""Single lines in a run that exits 0, where only the words can tell."""

import pytest

FAILURES = r"""
FAIL
FAILED
TEST FAILED
TEST FAILURE
Test Failed
test failed!
Test 0 FAILED
test 3 failed: got 5
test_fifo: FAIL
test_fifo ... FAILED
test_fifo ... failed
echo test FAILED
   ... FAILED
ld - FAIL
exp=1 got=0 FAIL
exp=1, got 0 FAIL
0 ERROR: bad reset
write with no parity FAILED
error expected FAILED
0 errors, 3 failures
PASS | FAIL: 2
    5 | FAIL | 12 | 13
[FAIL] T3 got=00000001
[ERROR] bad beat
[  FAILED  ] Fifo.Overflow
[1250] ERROR bad beat
[tb] Error: bad beat
result=FAIL
RESULT: FAIL
*** FAILED *** (tohost = 3)
===FAIL===
OUT-OF-BOUNDS MEMORY WRITE TO 0003fffc
[120] OUT OF BOUNDS READ AT 0xxxxx0010
---- TEST FAILED ----
~~~~~~~~~ TEST_FAIL ~~~~~~~~~
❌ FAIL: sum
*** ERROR: case 1 gave 3
--- ERROR: case NOT successful.
** Error: key 0x1 is not the round key. **
mul..ERROR
ERROR
ERROR!
ERROR: 0x12 != 0x13
ERROR: 0 != 1
ERROR: 0 bytes came back
FAIL: 00000000 read, 00000001 written
ERROR at time 50: bad beat
ERROR @ 50 ns
ERROR - bad beat
ERROR(tb): bad beat
ERROR[3]: bad beat
ERROR: expected error was not raised
ERROR: no timeout after 100 cycles
FAIL: no errors were flagged
FAIL: expected 3 errors, saw 2
FAIL: data not as expected
FAIL: 1 corrected error expected
ERR: bad beat
Error: bad beat
error: bad beat
Error at time 50
                  50 ERROR: bad beat
 10.00ns ERROR    bad beat
50 ns: tb.mon: ERROR: bad beat
tb.mon ERROR: bad beat
# ERROR: bad beat
MISMATCH at 5: 12 vs 13
Mismatch at address 5
Data mismatch: 12 vs 13
Read data mismatch during iteration 2 at address 0000f1a0
Time 50: Mismatch! got 12
Signature check failed at 0010: mem=1 ref=2
Failed test case: 3
Assertion failed: full
ASSERTION FAILED in tb.dut
Simulation FAILED
FAILED: Got 2 errors
FAIL test=random seed=2 cycle=6964: SCOREBOARD: RAM word 186 read 58fab7f8, expected a0da7c74
TIMEOUT
TIMEOUT after 1000 cycles
TIMEOUT: no ack
*** TIMEOUT ***
[5000] TIMEOUT waiting for ack
Timeout!
Simulation timed out
Watchdog expired
WATCHDOG TIMEOUT
PASS=199 FAIL=1
Errors: 3
Total errors: 12
errors=2
Mismatches: 4 in 200 samples
3 errors
Test finished with 2 errors.
10 passed, 1 failed
Passed: 10 Failed: 2
2 of 10 tests failed
*** 20 tests completed - 02 test cases did not complete successfully.
not ok 3 - sum
UVM_FATAL @ 0: reporter [PH_TIMEOUT] hit
UVM_ERROR :    2
# ** Fatal: no ack
%% Alert ERROR   in Checker, got 3 at 10 ns
%% DONE  FAILED  tb  Total Error(s) = 1
UVVM: >> Simulation FAILED, with unexpected serious alert(s)
"""

PASSES = r"""
PASS test=random seed=2
PASS test=error_response seed=2
PASS test=timeout seed=2
0 errors
errors: 0
Errors: 0, Warnings: 3
ERRORS: 0
ERROR: 0
ERROR count: 0
ERROR COUNT = 0
FAIL: 0
FAIL : 0
FAIL=0
FAILED = 0
FAILED 0
FAIL count: 0
PASS: 10 FAIL: 0 SKIP: 0
PASS: 10, FAIL: 0, TOTAL: 10
FAILED: 0 / 10
Failed: 0 out of 10
Tests failed: 0
10 PASSED, 0 FAILED
10 PASSED 0 FAILED
Summary: 0 FAILED
0 tests failed
0 of 10 tests failed
100% tests passed, 0 tests failed out of 4
Test finished with 0 errors.
Mismatches: 0 in 200 samples
No errors found
NO ERROR
NO FAILURE detected
TEST  PASS  FAIL  SKIP
| Test | PASS/FAIL |
| Test | PASS | FAIL |
test_error_recovery ... ok
test_FAIL_fast ... ok
running FAIL_SAFE test
checking the FAIL-safe mode
Running test: timeout
Test 5: TIMEOUT
Test 4: error response
Test 4: ERROR response on a bad address
Testing the ERROR response
state=ERROR
state: ERROR
IDLE -> ERROR
HRESP=ERROR
ERROR=1 VALID=1
tb.dut.ERROR = 1
parity_error=1 as expected
error: 0.0012
max error: 3
Injecting 3 errors
Injected errors: 3
3 errors injected, 3 errors corrected
Sending a frame with 1 error
Expected ERROR: got SLVERR
write FAILED as expected
[PASS] ERROR: flag is set
TIMEOUT = 1000
OUT-OF-BOUNDS READ TEST
OUT-OF-BOUNDS WRITE TO 0x4000 was refused
TIMEOUT: 1000
timeout: 1000 cycles
timeout 10 vvp -n sim
Timeout: Exiting at time 1000
VCD info: dumpfile FAIL.vcd opened for output.
cp tests/FAIL/x.hex .
iverilog -DERROR -DFAIL=1 -o sim tb.v
vvp -n sim +TIMEOUT=100 +FAIL
g++ -Werror -c error.cpp
grep -q FAIL sim.log && exit 1 || true
! grep "ERROR:" sim.log
./sim || echo "TEST FAILED"
if [ $? -ne 0 ]; then echo FAILED; fi
	echo "FAIL: sum"; \
+ grep -c ERROR: sim.log
make: [Makefile:3: clean] Error 1 (ignored)
fatal: not a git repository (or any of the parent directories): .git
sh: 1: tput: not found
not ok 3 - sum # TODO
UVM_ERROR :    0
UVM_INFO sb.sv(3) @ 5: sb [SB] ERROR: demoted
# ** Warning: ERROR: only a drill
%% DONE  PASSED  tb  Passed: 3  Affirmations Checked: 3
UVVM:                ERROR        :      0         2         0         ok
UVVM: >> Simulation SUCCESS: No mismatch between counted and expected serious alerts
"""

ERRORS = r"""
ERROR: cannot open file vectors.txt
Error: could not open rom.hex
ERROR: Build failed
sh: 1: vvp: not found
./run.sh: line 3: verilator: command not found
UVM_FATAL @ 0: reporter [INVTST] Requested test from command line +UVM_TESTNAME=x not found.
# ** Error: (vsim-3170) Could not find 'tb'.
# ** Warning: (vsim-7) Failed to open readmem file "rom.hex" in read mode.
xmsim: *W,RMEMNOF: $readmem error: open failed on file "rom.hex".
ERROR: [XSIM 43-3225] Cannot find design unit work.tb
"""


def lines(text):
    return text.strip("\n").split("\n")


@pytest.mark.parametrize("line", [*lines(FAILURES), " " * 60 + "FAIL: a padded string"])
def test_a_line_that_tells_of_a_failure_fails_the_run(judged, line):
    judgement = judged(f"start\n{line}\ndone\n")
    assert (judgement.verdict, judgement.line, judgement.signature) == ("fail", 2, line)


@pytest.mark.parametrize("line", lines(PASSES))
def test_a_line_that_only_holds_the_words_does_not(judged, line):
    assert judged(f"start\n{line}\ndone\n").verdict == "pass"


@pytest.mark.parametrize("line", lines(ERRORS))
def test_a_line_that_tells_of_a_set_up_fault_is_an_error(judged, line):
    assert judged(f"start\n{line}\ndone\n").verdict == "error"
