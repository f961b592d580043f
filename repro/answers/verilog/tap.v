// The taps. This text is put on one line of each scope that needs it, with TAP made unique.
//
// It is Verilog-2001, which has no way to share a variable between instances or packages. So all
// state is in files, which also lets one simulation go on where the one before it stopped.
// Nothing is inlined, so that a bench with many calls builds about as fast as it did.

// Deal the feed into one queue for each site: the offset of the next answer, then the answers.
function automatic integer TAP_deal(input integer repro_feed);
  /* verilator no_inline_task */
  reg [8*64-1:0] repro_text, repro_path;
  reg [63:0] repro_value;
  reg [47:0] repro_key;
  reg repro_starts_line;
  integer repro_found, repro_queue;
  begin
    repro_starts_line = 1;
    repro_found = $fgets(repro_text, repro_feed);
    while (repro_found != 0) begin
      repro_found = 0;
      if (repro_starts_line) begin
        repro_found = $sscanf(repro_text, "%h 0x%h", repro_key, repro_value);
        if (repro_found != 2) repro_found = $sscanf(repro_text, "%h %d", repro_key, repro_value);
      end
      if (repro_found == 2) begin
        $sformat(repro_path, "FOLDER/queue-%h", repro_key);
        repro_queue = $fopen(repro_path, "a");
        repro_found = $ftell(repro_queue);
        if (repro_found == 0) $fwrite(repro_queue, "%h\n", 32'd9);
        $fwrite(repro_queue, "%h\n", repro_value);
        $fclose(repro_queue);
      end
      repro_starts_line = repro_text[7:0] == 8'h0a;
      repro_found = $fgets(repro_text, repro_feed);
    end
    TAP_deal = 0;
  end
endfunction

// The next stored answer of a site, below a bit that says whether there was one.
function automatic [64:0] TAP_take(input [47:0] repro_key);
  /* verilator no_inline_task */
  reg [8*64-1:0] repro_path;
  reg [63:0] repro_value;
  integer repro_file, repro_mark, repro_offset, repro_found;
  begin
    TAP_take = 0;
    $sformat(repro_path, "FOLDER/queue-%h", repro_key);
    repro_file = $fopen(repro_path, "r+");
    if (repro_file == 0) begin
      repro_file = $fopen("FOLDER/feed", "r");
      if (repro_file != 0) begin
        repro_mark = $fopen("FOLDER/dealt", "a");
        repro_found = $ftell(repro_mark);
        if (repro_found == 0) begin
          repro_found = TAP_deal(repro_file);
          $fwrite(repro_mark, "%0d\n", repro_found);
        end
        $fclose(repro_mark);
        $fclose(repro_file);
        // An empty queue, if the site has none, so that its next call looks no further.
        repro_file = $fopen(repro_path, "a");
        $fclose(repro_file);
        repro_file = $fopen(repro_path, "r+");
      end
    end
    if (repro_file != 0) begin
      repro_found = $fscanf(repro_file, "%h", repro_offset);
      if (repro_found == 1 && repro_offset != 0) begin
        repro_found = $fseek(repro_file, repro_offset, 0);
        if (repro_found == 0) repro_found = $fscanf(repro_file, "%h", repro_value);
        if (repro_found == 1) TAP_take = {1'b1, repro_value};
        repro_offset = repro_found == 1 ? repro_offset + 17 : 0;
        repro_found = $fseek(repro_file, 0, 0);
        if (repro_found == 0) $fwrite(repro_file, "%h", repro_offset);
      end
      $fclose(repro_file);
    end
  end
endfunction

// The answer for one call. Ranges wrap around, so one sum serves signed and unsigned values.
function automatic [63:0] TAP_answer(
    input [47:0] repro_key, input [63:0] repro_real, input [63:0] repro_low, input [63:0] repro_high
);
  /* verilator no_inline_task */
  reg [64:0] repro_stored;
  reg [63:0] repro_value, repro_size;
  integer repro_log;
  begin
    TAP_answer = repro_real;
    // A continuous assignment is also evaluated before its inputs are known.
    if ((repro_real ^ repro_real ^ repro_low ^ repro_low ^ repro_high ^ repro_high) === 64'd0) begin
      repro_stored = TAP_take(repro_key);
      repro_value = repro_stored[64] ? repro_stored[63:0] : repro_real;
      repro_size = repro_high - repro_low + 1;
      if (repro_size != 0) repro_value = repro_low + (repro_value - repro_low) % repro_size;
      if (repro_stored[64]) TAP_answer = repro_value;
      repro_log = $fopen("FOLDER/drawn", "a");
      if (repro_log != 0) begin
        $fwrite(repro_log, "%0h %h %b %0h %0h\n",
                repro_value, repro_key, repro_stored[64], repro_low, repro_high);
        $fclose(repro_log);
      end
    end
  end
endfunction

// For $urandom. Where the bench keeps only a remainder, `repro_high` is the largest one.
function automatic [31:0] TAP_unsigned(
    input [47:0] repro_key, input [31:0] repro_real, input [31:0] repro_high
);
  /* verilator no_inline_task */
  TAP_unsigned = TAP_answer(repro_key, repro_real, 0, repro_high);
endfunction

// For $random.
function automatic signed [31:0] TAP_signed(input [47:0] repro_key, input signed [31:0] repro_real);
  /* verilator no_inline_task */
  TAP_signed = TAP_answer(repro_key, {{32{repro_real[31]}}, repro_real}, -64'h80000000, 64'h7fffffff);
endfunction

// In place of $urandom_range, so that its arguments are evaluated once.
function automatic [31:0] TAP_range(input [47:0] repro_key, input [31:0] repro_a, input [31:0] repro_b);
  /* verilator no_inline_task */
  reg [31:0] repro_real;
  begin
    repro_real = $urandom_range(repro_a, repro_b);
    if (repro_a < repro_b) TAP_range = TAP_answer(repro_key, repro_real, repro_a, repro_b);
    else TAP_range = TAP_answer(repro_key, repro_real, repro_b, repro_a);
  end
endfunction
