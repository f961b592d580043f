// Random draws. The seed selects the sequence, but each simulator has sequences of its own.

int draw_state;

task seed_draws(input int unsigned value);
  // Close seeds start both generators off alike, and Verilator takes 0 to mean "any seed".
  draw_state = (value * 32'h9e37_79b9) | 1;
`ifdef VERILATOR
  // Here the argument reseeds one shared generator and is never advanced, so pass it only once.
  // Random initial values have been drawn by now, and so do not shift the test's draws.
  draw_state = $urandom(draw_state);
`endif
endtask

// A number from lo to hi, both included.
function int unsigned urange(input int unsigned lo, input int unsigned hi);
  int unsigned draw;
`ifdef VERILATOR
  draw = $urandom;
`else
  draw = $urandom(draw_state);
`endif
  return hi - lo == '1 ? draw : lo + draw % (hi - lo + 1);
endfunction
