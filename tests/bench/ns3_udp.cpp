// The baseline: a UDP stream at line rate between two ns-3 nodes on a 100 Gb/s link with 1 us of delay.
// Usage: ns3_udp PACKETS PAYLOAD_BYTES. Prints the packets delivered and the CPU seconds of the simulation loop.
#include <ns3/core-module.h>
#include <ns3/internet-module.h>
#include <ns3/network-module.h>
#include <ns3/point-to-point-module.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace
{

constexpr uint16_t port = 4791;
constexpr uint32_t header_bytes = 8 + 20 + 2; // UDP, IPv4 and PPP
constexpr uint64_t picos_per_byte = 80;

struct Stream {
    ns3::Ptr<ns3::Socket> sender;
    uint32_t payload_bytes;
    ns3::Time interval;
    uint64_t unsent;
    uint64_t delivered;

    void send()
    {
        sender->Send(ns3::Create<ns3::Packet>(payload_bytes));
        if (--unsent)
            ns3::Simulator::Schedule(interval, &Stream::send, this);
    }

    void receive(ns3::Ptr<ns3::Socket> socket) // NOLINT(performance-unnecessary-value-param): ns-3's signature
    {
        while (socket->Recv())
            delivered++;
    }
};

// Returns the second node's address. There is no queue discipline, which would only slow ns-3 down.
ns3::Ipv4Address join(const ns3::NodeContainer &nodes)
{
    ns3::PointToPointHelper link;

    link.SetDeviceAttribute("DataRate", ns3::StringValue("100Gbps"));
    link.SetDeviceAttribute("Mtu", ns3::UintegerValue(9000));
    link.SetChannelAttribute("Delay", ns3::StringValue("1us"));
    link.DisableFlowControl();

    const ns3::NetDeviceContainer devices = link.Install(nodes);

    ns3::InternetStackHelper().Install(nodes);
    return ns3::Ipv4AddressHelper("192.0.2.0", "255.255.255.0").Assign(devices).GetAddress(1);
}

} // namespace

int main(int argc, char **argv)
{
    const uint64_t packets = argc == 3 ? std::strtoull(argv[1], nullptr, 10) : 0;

    if (!packets) {
        std::fputs("usage: ns3_udp PACKETS PAYLOAD_BYTES\n", stderr);
        return 2;
    }
    ns3::Time::SetResolution(ns3::Time::PS);

    const auto payload_bytes = static_cast<uint32_t>(std::strtoul(argv[2], nullptr, 10));
    const ns3::NodeContainer nodes(2);
    const ns3::Ipv4Address destination = join(nodes);
    const ns3::TypeId udp = ns3::UdpSocketFactory::GetTypeId();
    const ns3::Ptr<ns3::Socket> receiver = ns3::Socket::CreateSocket(nodes.Get(1), udp);
    Stream stream{ns3::Socket::CreateSocket(nodes.Get(0), udp), payload_bytes,
                  ns3::PicoSeconds((payload_bytes + header_bytes) * picos_per_byte), packets, 0};

    receiver->Bind(ns3::InetSocketAddress(ns3::Ipv4Address::GetAny(), port));
    receiver->SetRecvCallback(ns3::MakeCallback(&Stream::receive, &stream));
    stream.sender->Connect(ns3::InetSocketAddress(destination, port));
    ns3::Simulator::ScheduleWithContext(0, stream.interval, &Stream::send, &stream);

    const std::clock_t start = std::clock();

    ns3::Simulator::Run();
    std::printf("%llu %.6f\n", static_cast<unsigned long long>(stream.delivered),
                static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    ns3::Simulator::Destroy();
    return stream.delivered == packets ? 0 : 1;
}
