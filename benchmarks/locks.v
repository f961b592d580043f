// A register file that reads its stimulus from +trace=FILE. A write to a locked register must be
// lost. Register 5 only puts it off until the unlock, so its failure needs four lines.
module locks;
  reg [31:0] design_value[0:15], model_value[0:15], put_off, value;
  reg [15:0] locked = 0;
  reg waiting = 0;
  reg [8*8:1] verb;
  reg [8*256:1] path;
  integer file, index, lines = 0;

  initial begin
    for (index = 0; index < 16; index = index + 1) {design_value[index], model_value[index]} = 0;
    if ($value$plusargs("trace=%s", path)) file = $fopen(path, "r");
    while ($fscanf(file, "%s %d %h", verb, index, value) == 3) begin
      #1 lines = lines + 1;
      if (verb == "lock" || verb == "unlock") locked[index] = verb == "lock";
      if (verb == "write" && !locked[index]) {design_value[index], model_value[index]} = {2{value}};
      if (verb == "write" && locked[index] && index == 5) {waiting, put_off} = {1'b1, value};
      if (verb == "unlock" && index == 5 && waiting) {waiting, design_value[5]} = {1'b0, put_off};
      if (verb == "read" && design_value[index] !== model_value[index])
        $fatal(1, "SCOREBOARD: read %h after %0d trace lines", design_value[index], lines);
    end
  end
endmodule
