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

  function automatic logic [256*Width-1:0] rom_row(input int zeros);
    logic [Width-1:0] effect;
    effect = Width'(1);
    for (int i = 0; i < 8 * zeros; i++) effect = (effect >> 1) ^ (effect[0] ? Polynomial : '0);
    rom_row[0+:Width] = '0;
    // A CRC is linear: each further bit doubles the entries that are known.
    for (int weight = 128; weight > 0; weight /= 2) begin
      effect = (effect >> 1) ^ (effect[0] ? Polynomial : '0);
      for (int known = 0; known < 256; known += 2 * weight) begin
        rom_row[Width*(known+weight)+:Width] = rom_row[Width*known+:Width] ^ effect;
      end
    end
  endfunction

  for (genvar n = 0; n < Slices; n++) begin : g_rom
    localparam logic [256*Width-1:0] Row = rom_row(n);
    initial for (int b = 0; b < 256; b++) rom[256*n+b] = Row[Width*b+:Width];
  end

  // The CRC of a whole beat, from a register of zero.
  function automatic logic [Width-1:0] beat_crc(input logic [Bits-1:0] beat);
    logic [31:0] word;
    logic [Width-1:0] carried;
    beat_crc = '0;
    for (int block = 0; block < Bytes; block += Slices) begin
      carried = beat_crc;
      beat_crc = '0;
      for (int at = Slices - 4; at >= 0; at -= 4) begin
        word = beat[8*(block+at)+:32] ^ (at == 0 ? 32'(carried) : 32'd0);
        beat_crc = beat_crc ^ ((rom[{4'(Slices - 1 - at), word[7:0]}] ^ rom[{4'(Slices - 2 - at), word[15:8]}]) ^
                               (rom[{4'(Slices - 3 - at), word[23:16]}] ^ rom[{4'(Slices - 4 - at), word[31:24]}]));
      end
    end
  endfunction

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) tag_o <= '0;
    else if (advance_i) tag_o <= tag_i;
  end

  always_ff @(posedge clk_i) begin : datapath
    logic signed [17:0] offset;  // of the CRC from the start of this beat
    logic [Bits-1:0] beat;
    logic [Bits+2*Width-1:0] placed;
    logic [Width-1:0] crc;
    logic [6:0] end_offset;
    if (advance_i && tag_i.valid) begin
      data_o <= data_i;
      if (enable_i) begin
        offset = 18'(tag_i.left) - 18'(following_i) - 18'(CrcBytes);
        crc = tag_i.first ? Seed : crc_q;
        if (offset > 0) begin
          beat = covered_i;
          beat[Width-1:0] = beat[Width-1:0] ^ crc;
          // A partial beat moves to the top, behind harmless zeros. Register bytes that it pushes out carry over.
          if (offset < $signed(18'(Bytes))) beat = beat << {-offset[5:0], 3'd0};
          crc = beat_crc(beat) ^ (offset < $signed(18'(CrcBytes)) ? crc >> {offset[1:0], 3'd0} : '0);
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
