// The first stage: lays out a frame, one beat a cycle. The payload is shifted up behind the headers, and zeros stand
// for the pad and hold the places of the CRCs.
module pkt_assemble (
  input  logic                          clk_i,
  input  logic                          rst_ni,
  input  logic                          advance_i,  // the whole pipeline moves on at this edge
  input  logic                          desc_valid_i,
  output logic                          desc_ready_o,
  input  pkt_pkg::desc_t                desc_i,
  input  logic                          payload_valid_i,
  output logic                          payload_ready_o,
  input  logic [pkt_pkg::BeatBits-1:0]  payload_data_i,
  input  logic [pkt_pkg::BeatBytes-1:0] payload_keep_i,
  input  logic                          payload_last_i,
  output logic                          busy_o,
  output pkt_pkg::tag_t                 tag_o,
  output logic [pkt_pkg::BeatBits-1:0]  data_o
);
  localparam int Bytes = pkt_pkg::BeatBytes;
  localparam int Bits = pkt_pkg::BeatBits;
  localparam int Words = Bits / 64;

  pkt_pkg::desc_t  desc_q;
  logic            busy_q, first_q, second_q;
  logic            has_icrc_q;
  logic [6:0]      header_bytes_q;
  logic [16:0]     frame_left_q;
  logic [15:0]     payload_left_q;
  logic [Bits-1:0] previous_q;  // the payload beat before this one, whose upper bytes are still to go out
  logic [Bits-1:0] header;
  logic            long_header, has_header, wants_payload, emit, accept;

  assign long_header = header_bytes_q >= 7'(Bytes);  // it fills the first beat
  assign has_header = busy_q && !desc_q.raw && (first_q || (second_q && long_header));
  assign wants_payload = busy_q && payload_left_q != 16'd0 && !(first_q && long_header);
  assign emit = busy_q && advance_i && (payload_valid_i || !wants_payload);
  assign accept = desc_valid_i && desc_ready_o;

  assign desc_ready_o = !busy_q || (emit && frame_left_q <= 17'(Bytes));
  assign payload_ready_o = wants_payload && advance_i;
  assign busy_o = busy_q;

  pkt_header u_header (
    .enable_i(has_header),
    .second_i(second_q),
    .desc_i  (desc_q),
    .beat_o  (header)
  );

  function automatic logic [Bits-1:0] kept_bytes(input logic [Bits-1:0] data, input logic [Bytes-1:0] keep);
    for (int i = 0; i < Bytes; i += 4) begin
      kept_bytes[8*i+:32] = data[8*i+:32] & {{8{keep[i+3]}}, {8{keep[i+2]}}, {8{keep[i+1]}}, {8{keep[i]}}};
    end
  endfunction

  // The first beat of a raw frame holds the whole of its IPv4 header.
  function automatic logic [Bits-1:0] with_ip_checksum(input logic [Bits-1:0] beat);
    logic [159:0] ip;
    ip = desc_q.has_vlan ? beat[8*18+:160] : beat[8*14+:160];
    ip[8*10+:16] = 16'd0;
    with_ip_checksum = beat;
    if (desc_q.has_vlan) with_ip_checksum[8*28+:16] = pkt_pkg::ipv4_checksum(ip);
    else with_ip_checksum[8*24+:16] = pkt_pkg::ipv4_checksum(ip);
  endfunction

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      busy_q <= 1'b0;
      tag_o  <= '0;
    end else begin
      if (desc_ready_o) busy_q <= desc_valid_i;
      if (advance_i) begin
        tag_o.valid    <= emit;
        tag_o.first    <= first_q;
        tag_o.second   <= second_q;
        tag_o.has_icrc <= has_icrc_q;
        tag_o.has_vcrc <= has_icrc_q && pkt_pkg::is_infiniband(desc_q.encap);
        tag_o.has_vlan <= desc_q.has_vlan;
        tag_o.encap    <= desc_q.encap;
        tag_o.left     <= frame_left_q;
      end
    end
  end

  always_ff @(posedge clk_i) begin : progress
    logic [6:0] bth_offset, header_bytes;
    logic [2:0] crc_bytes;
    logic [1:0] pad;
    logic has_icrc;
    if (accept) begin
      bth_offset = pkt_pkg::link_bytes(desc_i.encap, desc_i.has_vlan) + pkt_pkg::network_bytes(desc_i.encap);
      header_bytes = desc_i.raw ? 7'd0 : bth_offset + pkt_pkg::transport_bytes(desc_i.opcode);
      pad = desc_i.raw ? 2'd0 : -desc_i.payload_length[1:0];
      has_icrc = !desc_i.raw || (desc_i.add_icrc && desc_i.payload_length >= 16'(bth_offset) + 16'd12);
      crc_bytes = !has_icrc ? 3'd0 : pkt_pkg::is_infiniband(desc_i.encap) ? 3'd6 : 3'd4;
      desc_q         <= desc_i;
      first_q        <= 1'b1;
      second_q       <= 1'b0;
      has_icrc_q     <= has_icrc;
      header_bytes_q <= header_bytes;
      frame_left_q   <= 17'(header_bytes) + 17'(desc_i.payload_length) + 17'(pad) + 17'(crc_bytes);
      payload_left_q <= desc_i.payload_length;
    end else if (emit) begin
      first_q      <= 1'b0;
      second_q     <= first_q;
      frame_left_q <= frame_left_q - 17'(Bytes);
      if (wants_payload) payload_left_q <= payload_left_q > 16'(Bytes) ? payload_left_q - 16'(Bytes) : 16'd0;
    end
  end

  always_ff @(posedge clk_i) begin : datapath
    logic [Bits-1:0] current, beat;
    logic [63:0] words[2*Words];
    logic [3:0] start;
    logic [5:0] shift;
    if (emit) begin
      current = payload_data_i;
      if (!wants_payload) current = '0;
      if (wants_payload && payload_last_i) current = kept_bytes(payload_data_i, payload_keep_i);
      // The top bytes of the previous payload beat, then the rest from this one: by whole words, then by bytes.
      for (int i = 0; i < Words; i++) words[i] = previous_q[64*i+:64];
      for (int i = 0; i < Words; i++) words[Words+i] = current[64*i+:64];
      start = {1'b0, ~header_bytes_q[5:3]};
      shift = {header_bytes_q[2:0], 3'd0};
      for (int i = 0; i < Words; i++) begin
        beat[64*i+:64] = words[start+4'(i+1)] << shift | words[start+4'(i)] >> 1 >> ~shift;
      end
      if (has_header) beat = beat | header;
      if (first_q && desc_q.raw && desc_q.add_ip_checksum && desc_q.encap == pkt_pkg::RoceV2Ipv4 &&
          desc_q.payload_length >= (desc_q.has_vlan ? 16'd38 : 16'd34)) begin
        beat = with_ip_checksum(beat);
      end
      data_o     <= beat;
      previous_q <= current;
    end
    if (accept) previous_q <= '0;
  end

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (rst_ni && payload_valid_i && payload_ready_o) begin
      PayloadLastMatchesLength: assert (payload_last_i == (payload_left_q <= 16'(Bytes)));
      PayloadKeepMatchesLength: assert (payload_keep_i == ~({Bytes{1'b1}} << payload_left_q));
    end
  end
`endif
endmodule
