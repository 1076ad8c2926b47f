// Turns what a user says of a frame into its bytes.

#include <charconv>
#include <nlohmann/json.hpp>

#include "config/json.hpp"
#include "control/icmp.hpp"
#include "control/protocols.hpp"
#include "mgmt/trace/trace.hpp"
#include "transport/roce/frame.hpp"

namespace weft {
namespace {

enum class Protocol : std::uint8_t { udp, tcp, icmp };

/// Numbers may come as JSON's or as text.
std::optional<Setting> value_of(const Json& request, const std::string& key) {
  if (!request.contains(key)) return {};
  const Json& value = request.at(key);
  return Setting::argument(key, value.is_string() ? value.get<std::string>() : json_text(value));
}

std::int64_t number_of(const Json& request, const std::string& key, std::int64_t usual, std::int64_t max) {
  const std::optional<Setting> value = value_of(request, key);
  return value ? value->integer(0, max) : usual;
}

IpAddress address_of(const Json& request, const std::string& key) {
  const std::optional<Setting> value = value_of(request, key);
  if (!value) throw InputError{key + " is missing; give source and destination addresses, or a whole frame"};
  return value->parse(IpAddress::parse);
}

Octets from_hex(std::string text) {
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0 || letter == ':'; });
  Octets bytes(text.size() / 2);
  for (std::size_t at = 0; at < text.size(); at += 2) {
    if (at + 2 > text.size() || std::from_chars(&text[at], &text[at + 2], bytes[at / 2], 16).ptr != &text[at + 2])
      throw InputError{"a frame is pairs of hex digits, and " + quote(text.substr(at, 2)) + " is not one"};
  }
  if (bytes.empty() || bytes.size() > max_frame_size)
    throw InputError{"a frame has from 1 to " + std::to_string(max_frame_size) + " bytes"};
  return bytes;
}

/// A host's MAC address, if ARP, ND, the file or EVPN gives it.
std::optional<MacAddress> known_mac(const IpAddress& host, const Controller& controller, PortId ingress, VlanId vlan) {
  const Layout& layout = controller.plan().layout;
  if (layout.routes_from(ingress, vlan)) {
    if (const MacAddress* mac = controller.tables().neighbors->find(host, *layout.interface_at(ingress, vlan)))
      return *mac;
  }
  return controller.protocols() != nullptr ? controller.protocols()->evpn().arp_proxy().mac_of({host, vlan})
                                           : std::nullopt;
}

/// The tag that a host behind a trunk with no native VLAN must use, if the switch can tell.
VlanId likely_tag(const IpAddress& host, const Controller& controller, PortId ingress) {
  const Layout& layout = controller.plan().layout;
  const std::vector<VlanId>& trunk = controller.plan().config.ports[ingress].trunk;
  if (layout.ports[ingress].untagged != no_vlan) return no_vlan;
  if (trunk.size() == 1) return trunk.front();
  std::vector<VlanId> fitting;
  std::ranges::copy_if(trunk, std::back_inserter(fitting), [&](VlanId vlan) {
    const std::optional<InterfaceId> gateway = layout.vlan(vlan).gateway;
    return (gateway && layout.interfaces[*gateway].is_beside(host)) || known_mac(host, controller, ingress, vlan);
  });
  return fitting.size() == 1 ? fitting.front() : no_vlan;
}

/// The MAC address that a host on the port would send to.
MacAddress first_hop(const IpAddress& destination, const Controller& controller, PortId ingress, VlanId vlan) {
  const Layout& layout = controller.plan().layout;
  if (layout.ports[ingress].interface) return layout.qos.ports[ingress].mac;
  if (!controller.plan().config.vlans.contains(vlan)) return broadcast_mac;  // it gets no further than the port
  if (const std::optional<InterfaceId> id = layout.vlan(vlan).gateway) {
    const Interface& gateway = layout.interfaces[*id];
    const auto has_host = [&](const IpPrefix& own) { return own.contains(destination) && own.address != destination; };
    if (std::ranges::none_of(gateway.addresses, has_host)) return gateway.mac;
  }
  if (const std::optional<MacAddress> known = known_mac(destination, controller, ingress, vlan)) return *known;
  throw InputError{"the switch bridges this frame, and does not know the MAC address of " + to_text(destination) +
                   "; give destination_mac (--dst-mac)"};
}

/// Makes a UDP packet into a TCP SYN of the same size, between the same ports.
void turn_into_syn(IpView ip) {
  const ByteSpan payload = ip.payload();
  const auto udp = load<UdpHeader>(payload.data());
  std::ranges::fill(payload, 0);
  write_ip_header(ip.bytes(), {ip.source(), ip.destination(), ip_protocol::tcp, ip.hop_limit(), ip.traffic_class()});
  constexpr std::uint8_t without_options = sizeof(TcpHeader) / 4 << 4;
  store(payload.data(),
        TcpHeader{udp.source_port, udp.destination_port, 0, 0, without_options, TcpHeader::syn, 0, 0, 0});
  header<TcpHeader>(payload.data()).checksum = ip.pseudo_header(ip_protocol::tcp, payload.size()).add(payload).field();
}

/// Makes an untagged UDP frame into an echo request of the same size.
void turn_into_ping(ByteSpan frame) {
  const auto& ethernet = header<EthernetHeader>(frame.data());
  const IpView ip = IpView::in_untagged(frame);
  const Octets ping =
      icmp_frame(ethernet.destination, ethernet.source,
                 {.source = ip.source(), .destination = ip.destination(), .traffic_class = ip.traffic_class()},
                 {ip.is_ipv4() ? icmp::echo_request : icmpv6::echo_request, 0, 0, 0},
                 Octets(ip.payload().size() - sizeof(IcmpHeader)));
  std::ranges::copy(ping, frame.begin());
}

}  // namespace

Json read_trace_request(const std::string& body) {
  static const std::vector<std::string> keys{
      "port", "frame",    "source",      "destination",      "dscp",       "vlan",
      "size", "protocol", "source_port", "destination_port", "source_mac", "destination_mac",
      "pcp"};
  const auto refuse_nesting = [](const JsonPart& part) {
    if (part.depth > 1) throw InputError{"a trace's values are texts and numbers"};
  };
  Json request = parse_json(body, refuse_nesting);
  if (!request.is_object() || !request.contains("port") || !request.at("port").is_string())
    throw InputError{R"(a trace is asked for like {"port": "swp1", "source": "10.0.0.1", "destination": "10.0.1.1"})"};
  for (const auto& [key, value] : request.items()) {
    if (std::ranges::count(keys, key) == 0) throw InputError{"unknown key " + quote(key) + "; " + suggest(key, keys)};
  }
  if (request.contains("frame") && request.size() > 2)
    throw InputError{"a whole frame says all; remove it, or the addresses and other fields"};
  return request;
}

Octets frame_for(const Json& request, const Controller& controller, PortId ingress) {
  if (const std::optional<Setting> whole = value_of(request, "frame")) return from_hex(whole->scalar);
  const IpAddress source = address_of(request, "source");
  const IpAddress destination = address_of(request, "destination");
  if (source.family() != destination.family()) throw InputError{"the source and destination are of different families"};
  const auto tag =
      static_cast<VlanId>(number_of(request, "vlan", likely_tag(source, controller, ingress), max_vlan_id));
  const VlanId vlan = tag != no_vlan ? tag : controller.plan().layout.ports[ingress].untagged;
  const std::optional<Setting> from = value_of(request, "source_mac");
  const std::optional<Setting> to = value_of(request, "destination_mac");

  const roce::Headers headers;
  const std::size_t least = roce::frame_size(source.family(), headers.opcode, 0) - ethernet_size;
  const auto size = static_cast<std::size_t>(number_of(request, "size", 1024, max_mtu));
  Octets bytes(sizeof(VlanTag) + ethernet_size + std::max(size, least));
  const ByteSpan frame = ByteSpan{bytes}.subspan(sizeof(VlanTag));
  const auto dscp = static_cast<unsigned>(number_of(request, "dscp", roce::usual_dscp, dscp_count - 1));
  roce::write_headers(
      frame.data(),
      {.source_mac = from ? from->parse(MacAddress::parse)
                          : known_mac(source, controller, ingress, vlan).value_or(made_up_sender),
       .destination_mac = to ? to->parse(MacAddress::parse) : first_hop(destination, controller, ingress, vlan),
       .source = source,
       .destination = destination,
       .source_port = static_cast<std::uint16_t>(number_of(request, "source_port", 0xc000, 0xffff)),
       .traffic_class = TrafficClass::of(dscp, Ecn::ect0)},
      headers, 0);
  const IpView ip = IpView::in_untagged(frame);
  ip.set_total_size(frame.size() - ethernet_size);
  auto& udp = header<UdpHeader>(ip.payload().data());
  udp.length = static_cast<std::uint16_t>(ip.payload().size());
  udp.destination_port = static_cast<std::uint16_t>(number_of(request, "destination_port", roce::udp_port, 0xffff));
  if (const std::optional<Setting> protocol = value_of(request, "protocol")) {
    const auto chosen = static_cast<Protocol>(protocol->choice({"udp", "tcp", "icmp"}));
    if (chosen == Protocol::tcp) turn_into_syn(ip);
    if (chosen == Protocol::icmp) turn_into_ping(frame);
  }
  if (tag == no_vlan && !request.contains("pcp")) return {frame.begin(), frame.end()};
  insert_tag(bytes.data(), ether_type::vlan, static_cast<std::uint16_t>(number_of(request, "pcp", 0, 7) << 13 | tag));
  return bytes;
}

}  // namespace weft
