// The tests. To add one, write its task and name it in `run_test`.

task run_test;
  if (test == "smoke") test_smoke();
  else if (test == "registers") test_registers();
  else if (test == "contention") test_contention();
  else if (test == "random") test_random();
  else if (test == "trace") test_trace();
  else finish($sformatf("error: no test is named '%s': see tb/README.md", test));
  play();  // A directed test only queues its accesses.
endtask

task test_smoke;
  ram_write(1, 32'hcafe_f00d);
  dma_start(0, 8, 2);
  dma_finish(8, 2);
endtask

// Reset values and widths, and then a run of no words, which must copy nothing.
task test_registers;
  for (word_t address = DmaSrcAddr; address <= DmaLenAddr; address += 4) begin
    push(Read, address, 0);
    push(Write, address, '1);
    push(Read, address, 0);
  end
  dma_start(0, 8, 0);
  dma_finish(8, 0);
endtask

// The CPU asks for the RAM in every cycle of a run.
task test_contention;
  dma_start(0, 32, 8);
  for (int i = 64; i < 80; i++) begin
    ram_write(i, i);
    ram_read(i);
  end
  dma_finish(32, 8);
  for (int i = 32; i < 40; i++) ram_read(i);
endtask

// No transaction relies on an earlier one, and no draw on the design's timing.
task test_random;
  int ops, kind, index;
  word_t data;
  if (!$value$plusargs("ops=%d", ops)) ops = 2200;
  repeat (ops) begin
    kind = urange(0, 19);
    index = urange(0, RamWords - 1);
    if (kind < 10) begin
      ram_read(index);
    end else if (kind < 19) begin
      data = urange(0, 32'hffff_ffff);
      ram_write(index, data);
    end else begin
      random_dma_run(index);
    end
    play();
  end
endtask

task random_dma_run(input int src);
  int dst, len, rivals, index;
  logic write;
  dst = urange(0, RamWords - 1);
  if (urange(0, 399) == 0) len = urange(257, 320);  // Long runs are slow, so keep them rare.
  else len = urange(1, 24);
  dma_start(src, dst, len);

  rivals = urange(0, 4);
  repeat (rivals) begin
    index = urange(0, RamWords - 1);
    write = urange(0, 1) == 1;
    if (!in_block(index, src, len) && !in_block(index, dst, len)) begin
      if (write) ram_write(index, ~index);
      else ram_read(index);
    end
  end
  dma_finish(dst, len);
endtask

function logic in_block(input int index, input int first, input int len);
  return (index - first + RamWords) % RamWords < len;
endfunction

// One transaction a line: `read WORD`, `write WORD HEXDATA` or `dma SRC DST LEN`.
task test_trace;
  string path, line;
  logic [8*256-1:0] buffer;  // Icarus cannot read a line into a string.
  logic [7:0] first;
  int file, index, dst, len;
  word_t data;
  file = 0;
  if ($value$plusargs("trace=%s", path)) file = $fopen(path, "r");
  if (file == 0) finish("error: the trace test needs +trace=FILE, and a file that it can read");
  else begin
    while (!finished && $fgets(buffer, file) != 0) begin
      line = buffer;
      trace_lines++;
      if ($sscanf(line, "read %d", index) == 1) begin
        ram_read(index);
      end else if ($sscanf(line, "write %d %h", index, data) == 2) begin
        ram_write(index, data);
      end else if ($sscanf(line, "dma %d %d %d", index, dst, len) == 3) begin
        dma_start(index, dst, len);
        dma_finish(dst, len);
      end else if ($sscanf(line, " %c", first) == 1 && first != "#") begin
        finish($sformatf("error: %s:%0d: not a transaction: see tb/README.md", path, trace_lines));
      end
      play();
    end
    $fclose(file);
  end
endtask
