/* Wireshark's reading of our captures of InfiniBand. */
#include "fabric/fabric.h"
#include "support/test.h"
#include "trace/capture.h"
#include "wire/opcode.h"

TEST(capture, tshark_decodes_infiniband_with_its_times_and_ports)
{
    REQUIRE_TOOL("tshark");

    const struct fabric_config config = {
        .host_count = 2, .link = {.bits_per_second = 100000000000, .layer = LINK_INFINIBAND, .second_port = true}};
    struct sched sched = {0};
    struct observer observer = {0};
    struct frame_pool pool = {0};
    struct fabric *fabric = fabric_create(&config, &sched, &observer);
    struct capture *capture;

    REQUIRE_EQ(capture_open(&capture, test_temp_path("out.pcap"), &sched, &observer), 0);
    for (uint8_t port = 0; port < 2; port++) {
        const struct endpoint from = {0, port}, to = {1, port};
        const struct pkt_desc packet = {.route = fabric_route(from, to, port ? ENCAP_IB_GLOBAL : ENCAP_IB_LOCAL),
                                        .opcode = IB_WRITE_ONLY,
                                        .dest_qp = 0x11,
                                        .psn = 7U + port,
                                        .dma_length = 8};

        sched_advance(&sched, port ? 2 * PICOS_PER_S - PICOS_PER_NS : 123 * PICOS_PER_NS);
        CHECK(!fabric_inject(fabric, &pool, &(struct injection){from, &packet, .length = 8}));
    }
    CHECK_EQ(capture_commit(capture), 0);
    fabric_destroy(fabric);
    sched_release(&sched);
    frame_pool_release(&pool);
    CHECK_STR(RUN("tshark", "-r", "out.pcap", "-T", "fields", "-E", "separator=,", "-e", "frame.time_epoch", "-e",
                  "erf.flags.cap", "-e", "frame.len", "-e", "infiniband.lrh.dlid", "-e", "infiniband.grh.dgid", "-e",
                  "infiniband.bth.psn", "-e", "infiniband.reth.dmalen")
                  .out,
              "0.000000123,0,50,2,,7,8\n"
              "1.999999999,1,90,24578,fe80::c6ff:fe33:6402,8,8\n");
}
