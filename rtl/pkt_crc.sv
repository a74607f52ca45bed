// A pipeline stage that runs a reflected CRC over a frame and writes its complement, least significant byte first,
// into the zeros left for it. The CRC may straddle two beats.
module pkt_crc #(
  parameter int               Width = 32,
  parameter logic [Width-1:0] Polynomial = '0,  // reflected
  parameter logic [Width-1:0] Seed = '0
) (
  input  logic                         clk_i,
  input  logic                         rst_ni,
  input  logic                         advance_i,
  input  logic                         enable_i,     // this frame has this CRC
  input  logic [1:0]                   following_i,  // the frame's bytes after this CRC
  input  pkt_pkg::tag_t                tag_i,
  input  logic [pkt_pkg::BeatBits-1:0] data_i,
  input  logic [pkt_pkg::BeatBits-1:0] covered_i,    // the beat as the CRC sees it
  output pkt_pkg::tag_t                tag_o,
  output logic [pkt_pkg::BeatBits-1:0] data_o
);
  localparam int Bytes = pkt_pkg::BeatBytes;
  localparam int Bits = pkt_pkg::BeatBits;
  localparam int CrcBytes = Width / 8;
  localparam int Slices = 16;

  // Entry 256 * n + b is the CRC of byte b followed by n zeros. Byte ROMs simulate several times faster than XOR trees.
  logic [Width-1:0] rom[256*Slices];
  logic [Width-1:0] crc_q;

  // The CRCs of the eight bytes that have one bit set, each followed by `zeros` zeros.
  function automatic logic [8*Width-1:0] single_bit_crcs(input int zeros);
    logic [Width-1:0] crc;
    crc = Width'(1);
    for (int i = 8 * zeros + 7; i >= 0; i--) begin
      crc = (crc >> 1) ^ (crc[0] ? Polynomial : Width'(0));
      if (i < 8) single_bit_crcs[Width*i+:Width] = crc;
    end
  endfunction

  // A CRC is linear, so an entry is the sum of those for its bits.
  for (genvar n = 0; n < Slices; n++) begin : g_rom
    localparam logic [8*Width-1:0] Bit = single_bit_crcs(n);
    initial begin
      for (int b = 0; b < 256; b++) begin
        rom[256*n+b] = {Width{b[0]}} & Bit[0*Width+:Width] ^ {Width{b[1]}} & Bit[1*Width+:Width] ^
                       {Width{b[2]}} & Bit[2*Width+:Width] ^ {Width{b[3]}} & Bit[3*Width+:Width] ^
                       {Width{b[4]}} & Bit[4*Width+:Width] ^ {Width{b[5]}} & Bit[5*Width+:Width] ^
                       {Width{b[6]}} & Bit[6*Width+:Width] ^ {Width{b[7]}} & Bit[7*Width+:Width];
      end
    end
  end

  // The CRC of four bytes that have `zeros` more after them.
  function automatic logic [Width-1:0] word_crc(input logic [31:0] word, input int zeros);
    word_crc = (rom[256*(zeros+3)+32'(word[7:0])] ^ rom[256*(zeros+2)+32'(word[15:8])]) ^
               (rom[256*(zeros+1)+32'(word[23:16])] ^ rom[256*zeros+32'(word[31:24])]);
  endfunction

  function automatic logic [Width-1:0] block_crc(input logic [Width-1:0] crc, input logic [63:0] low,
                                                 input logic [63:0] high);
    block_crc = word_crc(high[63:32], 0) ^ word_crc(high[31:0], 4) ^ word_crc(low[63:32], 8) ^
                word_crc(low[31:0] ^ 32'(crc), 12);
  endfunction

  always_ff @(posedge clk_i) begin
    if (!rst_ni) tag_o <= '0;
    else if (advance_i) tag_o <= tag_i;
  end

  always_ff @(posedge clk_i) begin : datapath
    logic signed [17:0] offset;  // of the CRC from the start of this beat
    logic [Bits-1:0] beat;
    logic [Bits+2*Width-1:0] placed;
    logic [Width-1:0] crc, carried;
    logic [6:0] end_offset;
    if (advance_i && tag_i.valid) begin
      data_o <= data_i;
      if (enable_i) begin
        offset = 18'(tag_i.left) - 18'(following_i) - 18'(CrcBytes);
        crc = tag_i.first ? Seed : crc_q;
        if (offset > 0) begin
          beat = covered_i;
          carried = '0;
          // A partial beat takes in the register and moves to the top, behind harmless zeros. Bytes of the register
          // that it does not reach carry over.
          if (offset < $signed(18'(Bytes))) begin
            if (offset < $signed(18'(CrcBytes))) carried = crc >> {offset[1:0], 3'd0};
            beat = (covered_i ^ Bits'(crc)) << {-offset[5:0], 3'd0};
            crc = '0;
          end
          for (int i = 0; i < Bits; i += 8 * Slices) crc = block_crc(crc, beat[i+:64], beat[i+64+:64]);
          crc = crc ^ carried;
        end
        crc_q <= crc;
        if (offset < $signed(18'(Bytes)) && offset > -$signed(18'(CrcBytes))) begin
          end_offset = offset[6:0] + 7'(CrcBytes);
          placed = '0;
          placed[{end_offset, 3'd0}+:Width] = ~crc;
          data_o <= data_i | Bits'(placed >> Width);
        end
      end
    end
  end
endmodule
