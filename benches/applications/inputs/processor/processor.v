// A 16-bit processor with eight registers, which prints Fibonacci numbers on a serial line.

module alu (
    input [2:0] op,
    input [15:0] a, b,
    output reg [15:0] y
);
  always @* case (op)
    0: y = a + b;
    1: y = a - b;
    2: y = a & b;
    3: y = a | b;
    4: y = a ^ b;
    5: y = a << b[3:0];
    6: y = a >> b[3:0];
    7: y = {15'b0, $signed(a) < $signed(b)};
  endcase
endmodule

module transmitter #(parameter DIVISOR = 104) (
    input clk, start,
    input [7:0] data,
    output line, busy
);
  reg [9:0] frame = ~10'b0;
  reg [3:0] bits = 0;
  reg [$clog2(DIVISOR)-1:0] delay = 0;
  assign line = frame[0];
  assign busy = bits != 0;

  always @(posedge clk)
    if (start && !busy) {frame, bits, delay} <= {1'b1, data, 1'b0, 4'd10, {$clog2(DIVISOR){1'b0}}};
    else if (busy && delay == DIVISOR - 1) begin
      frame <= {1'b1, frame[9:1]};
      bits <= bits - 1;
      delay <= 0;
    end else delay <= delay + 1;
endmodule

// An instruction is a kind, a destination, a source, and either an operation and a second source or six bits.
module processor (
    input clk, reset, busy,
    input [15:0] instruction,
    output reg [7:0] pc,
    output send,
    output [7:0] data
);
  localparam OPERATE = 0, ADD = 1, LOAD = 2, STORE = 3, BRANCH = 4, SEND = 5;
  localparam FETCH = 0, DECODE = 1, EXECUTE = 2, WRITE = 3;

  reg [1:0] state;
  reg [15:0] registers[0:7], memory[0:255];
  reg [15:0] a, b, loaded;
  wire [3:0] kind = instruction[15:12];
  wire [2:0] to = instruction[11:9], from = instruction[8:6];
  wire [15:0] immediate = {{10{instruction[5]}}, instruction[5:0]}, result;

  alu alu (kind == OPERATE ? instruction[5:3] : 3'd0, a, kind == OPERATE ? b : immediate, result);
  assign send = state == EXECUTE && kind == SEND;
  assign data = a[7:0];

  always @(posedge clk)
    if (reset) {state, pc} <= 0;
    else case (state)
      FETCH: state <= DECODE;
      DECODE: begin
        a <= registers[from];
        b <= registers[kind == OPERATE ? instruction[2:0] : to];
        state <= EXECUTE;
      end
      EXECUTE: begin
        if (kind == STORE) memory[result[7:0]] <= b;
        else loaded <= memory[result[7:0]];
        if (!(send && busy)) state <= WRITE;
      end
      WRITE: begin
        if (kind <= LOAD) registers[to] <= kind == LOAD ? loaded : result;
        pc <= pc + (kind == BRANCH && a != b ? immediate[7:0] : 8'd1);
        state <= FETCH;
      end
    endcase
endmodule

module board (
    input clk, reset, write,
    input [7:0] address,
    input [15:0] word,
    output line
);
  reg [15:0] code[0:255], instruction;
  wire [7:0] pc, data;
  wire send, busy;

  initial begin
    code[0] = 16'o01_1001;  // r1 = r0 + 1
    code[1] = 16'o05_0100;  // send r1
    code[2] = 16'o00_3102;  // r3 = r1 + r2
    code[3] = 16'o01_2100;  // r2 = r1
    code[4] = 16'o01_1300;  // r1 = r3
    code[5] = 16'o04_0174;  // back four unless r1 is r0
  end

  always @(posedge clk)
    if (write) code[address] <= word;
    else instruction <= code[pc];

  processor processor (clk, reset, busy, instruction, pc, send, data);
  transmitter transmitter (clk, send, data, line, busy);
endmodule
