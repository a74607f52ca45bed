/* Wireshark reads what `--pcap` records of each service and path, and the RTL sends the same bytes. */
#include <string.h>

#include "base/util.h"
#include "program.h"

#define ETHERNET   "link: {layer: ethernet}\n"
#define INFINIBAND "link: {layer: infiniband}\n"

TEST(services_captures, tshark_decodes_them_with_and_without_the_rtl)
{
    static const struct {
        const char *link, *keys, *protocols;
        unsigned opcode;
    } cases[] = {
        {ETHERNET, "to: b, encapsulation: ipv6", "eth:ethertype:ipv6:udp:infiniband", 0x04},
        {ETHERNET, "to: b, transport: uc, vlan: 9", "eth:ethertype:vlan:ethertype:ip:udp:infiniband", 0x24},
        {ETHERNET, "to: [b], transport: ud, encapsulation: roce_v1", "eth:ethertype:infiniband", 0x64},
        {ETHERNET, "to: b, transport: xrc", "eth:ethertype:ip:udp:infiniband", 0xa4},
        {INFINIBAND, "to: b, port: 2", "erf:infiniband", 0x04},
        {INFINIBAND, "to: b, transport: ud, grh: true", "erf:infiniband", 0x64},
    };

    REQUIRE_TOOL("tshark");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *yaml = test_format("%sconnections: [{from: a, psn: 77, %s}]\nsteps: [{send: {size: 201}}]",
                                       cases[i].link, cases[i].keys);

        CHECK_PASSED(SUMMARIZE(yaml, "--pcap", "model.pcap"));
        CHECK_PASSED(SUMMARIZE(yaml, "--pcap", "rtl.pcap", "--rtl"));
        CHECK_EQ(RUN("cmp", "model.pcap", "rtl.pcap").status, 0);

        const char *decoded =
            RUN("tshark", "-r", "rtl.pcap", "--disable-protocol", "rpcordma", "--disable-protocol", "infiniband.eoib",
                "--disable-protocol", "smb_direct", "-o", "udp.ignore_ipv6_zero_checksum:TRUE", "-T", "fields", "-e",
                "infiniband.bth.opcode", "-e", "infiniband.bth.psn", "-e", "frame.protocols", "-e", "_ws.malformed")
                .out;

        CHECK_CONTAINS(decoded, test_format("%u\t77\t%s", cases[i].opcode, cases[i].protocols));
        CHECK_MSG(!strstr(decoded, "alformed"), "%s", decoded);
    }
}
