#include "cli/render/decode/layers.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "control/lldp/message.hpp"
#include "net/arp_icmp.hpp"
#include "net/credit_frame.hpp"
#include "net/pfc_frame.hpp"
#include "transport/reduction/segment.hpp"
#include "transport/roce/headers.hpp"
#include "transport/uet/headers.hpp"
#include "vtep/vxlan.hpp"

namespace weft::decode {
namespace {

constexpr std::uint16_t link_pause_opcode = 0x0001;

/// Walks a frame that is as long as it was on the wire, with zeros for what the capture left out. So lengths are
/// judged against the real frame, and only fields that were captured are reported.
class Walk {
 public:
  Walk(Json& layers, const std::uint8_t* captured_end) : layers_{layers}, captured_end_{captured_end} {}

  /// Returns the frame that a tunnel wraps, if there is one.
  std::optional<ByteSpan> frame(ByteSpan bytes) {
    const ByteView whole = bytes;
    const auto* ethernet = take<EthernetHeader>(bytes);
    if (ethernet == nullptr) return {};
    std::uint16_t type = ethernet->type;
    layers_["eth"] = {{"src", to_text(ethernet->source)}, {"dst", to_text(ethernet->destination)}, {"type", type}};
    while (type == ether_type::vlan || type == ether_type::service_vlan) {
      const auto* tag = take<VlanTag>(bytes);
      if (tag == nullptr) return {};
      layers_["vlans"].push_back(
          {{"id", tag->control & VlanTag::vlan_mask}, {"pcp", tag->control >> VlanTag::pcp_shift}});
      layers_["eth"]["type"] = type = tag->type;
    }
    if (type == ether_type::ipv4 || type == ether_type::ipv6) {
      const std::optional<ByteSpan> wrapped = packet(bytes, type);
      segment(reduction::segment_in(whole.first(at_hand(whole)), whole.size()));
      return wrapped;
    }
    credit(credit_frame_in(whole.first(at_hand(whole))));
    if (type == ether_type::arp) arp(bytes);
    if (type == ether_type::mac_control) mac_control(bytes);
    if (lldp::Message message; type == ether_type::lldp) {
      const bool is_whole = lldp::read(bytes.first(at_hand(bytes)), message);
      layers_["lldp"] = lldp::describe_dcbx(message);
      if (!is_whole && at_hand(bytes) == bytes.size()) add_problem(layers_, "bad_lldp_length");
    }
    return {};
  }

 private:
  std::size_t at_hand(ByteView bytes) const {
    return std::clamp<std::ptrdiff_t>(captured_end_ - bytes.data(), 0, std::ssize(bytes));
  }

  bool holds(ByteView bytes, std::size_t size) {
    if (bytes.size() < size) add_problem(layers_, "short_header");
    return at_hand(bytes) >= size;
  }

  /// The header at the front of `bytes`, which then moves past it.
  template <typename Header>
  const Header* take(ByteSpan& bytes) {
    if (!holds(bytes, sizeof(Header))) return nullptr;
    const Header* found = header_at<Header>(bytes);
    bytes = bytes.subspan(sizeof(Header));
    return found;
  }

  void arp(ByteSpan bytes) {
    const auto* message = take<ArpMessage>(bytes);
    if (message == nullptr || message->protocol_type != ether_type::ipv4 ||
        message->hardware_size != sizeof(MacAddress)) {
      return;
    }
    layers_["arp"] = {{"operation", std::uint16_t{message->operation}},
                      {"sender_mac", to_text(message->sender_mac)},
                      {"sender", to_text(IpAddress{message->sender})},
                      {"target", to_text(IpAddress{message->target})}};
  }

  void credit(const CreditFrame* frame) {
    if (frame == nullptr) return;
    Json& fields = layers_["credit"] = {{"lane", frame->lane}, {"sent", std::uint32_t{frame->sent}}};
    if ((frame->flags & CreditFrame::has_limit) != 0) fields["limit"] = std::uint32_t{frame->limit};
    fields["asks"] = (frame->flags & CreditFrame::asks) != 0;
  }

  void segment(const reduction::Segment& found) {
    if (found.header == nullptr) return;
    const auto [op, element] = found.header->arithmetic;
    layers_["reduction"] = {
        {"direction", found.header->direction == reduction::Direction::result ? "result" : "contribution"},
        {"op", std::array{"sum", "min", "max"}.at(static_cast<std::size_t>(op))},
        {"type", element == reduction::Element::int32 ? "int32" : "float32"},
        {"tree", std::uint32_t{found.header->tree}},
        {"sequence", found.sequence().value()},
        {"payload_bytes", found.size}};
  }

  void mac_control(ByteSpan bytes) {
    struct [[gnu::may_alias]] PriorityPause {
      std::uint8_t reserved;
      PrioritySet enabled;
      PerPriority<Be16> quanta;
    };
    const auto* opcode = take<Be16>(bytes);
    if (opcode == nullptr) return;
    if (*opcode == link_pause_opcode) {
      if (const auto* quanta = take<Be16>(bytes)) layers_["pause"] = {{"quanta", std::uint16_t{*quanta}}};
    }
    const auto* pause = *opcode == PfcFrame::pfc_opcode ? take<PriorityPause>(bytes) : nullptr;
    if (pause == nullptr) return;
    Json& pfc = layers_["pfc"] = {{"enabled", Json::array()}};
    for (const Priority priority : pause->enabled) pfc["enabled"].push_back(priority);
    for (const std::uint16_t quanta : pause->quanta) pfc["quanta"].push_back(quanta);
  }

  std::optional<ByteSpan> packet(ByteSpan bytes, std::uint16_t type) {
    if (!holds(bytes, ip_header_size(type == ether_type::ipv4 ? Family::ipv4 : Family::ipv6))) return {};
    const IpView ip = IpView::at(bytes, type);
    if (!ip) {
      add_problem(layers_, "bad_ip_version");
      return {};
    }
    layers_["ip"] = {{"version", ip.is_ipv4() ? 4 : 6},
                     {"src", to_text(ip.source())},
                     {"dst", to_text(ip.destination())},
                     {"dscp", ip.traffic_class().dscp()},
                     {"ecn", static_cast<unsigned>(ip.traffic_class().ecn())},
                     {"ttl", ip.hop_limit()},
                     {"protocol", ip.protocol()},
                     {"length", ip.total_size()}};
    if (!ip.well_formed()) {
      add_problem(layers_, "bad_ip_length");
      return {};
    }
    if (!holds(bytes, ip.header_size())) return {};
    if (!ip.checksum_is_valid()) add_problem(layers_, "bad_ip_checksum");
    if (ip.is_fragment()) {
      layers_["ip"]["fragment_offset"] = (ip.ipv4().fragment & Ipv4Header::offset_mask) * 8;
      return {};
    }
    if (ip.protocol() == ip_protocol::udp) return udp(ip);
    if (ip.protocol() == ip_protocol::tcp) tcp(ip.payload());
    if (ip.protocol() == (ip.is_ipv4() ? ip_protocol::icmp : ip_protocol::icmpv6)) icmp(ip.payload());
    return {};
  }

  void tcp(ByteSpan bytes) {
    const auto* segment = take<TcpHeader>(bytes);
    if (segment == nullptr) return;
    layers_["tcp"] = {{"src_port", std::uint16_t{segment->source_port}},
                      {"dst_port", std::uint16_t{segment->destination_port}},
                      {"seq", std::uint32_t{segment->sequence}},
                      {"ack", std::uint32_t{segment->acknowledgement}},
                      {"flags", segment->flags}};
  }

  void icmp(ByteSpan bytes) {
    const auto* message = take<IcmpHeader>(bytes);
    if (message != nullptr) layers_["icmp"] = {{"type", message->type}, {"code", message->code}};
  }

  std::optional<ByteSpan> udp(IpView ip) {
    ByteSpan bytes = ip.payload();
    const auto* datagram = take<UdpHeader>(bytes);
    if (datagram == nullptr) return {};
    layers_["udp"] = {{"src_port", std::uint16_t{datagram->source_port}},
                      {"dst_port", std::uint16_t{datagram->destination_port}},
                      {"length", std::uint16_t{datagram->length}}};
    const bool is_uet = datagram->destination_port == uet::udp_port;
    const bool trimmed = is_uet && uet::dscp::is_trimmed(ip.traffic_class().dscp());
    if (datagram->length != ip.payload().size() && !trimmed) add_problem(layers_, "bad_udp_length");
    if (datagram->destination_port == roce::udp_port && holds(bytes, sizeof(roce::Bth))) {
      add_roce(layers_, ip, at_hand(ip.bytes()));
    }
    if (is_uet && layers_.contains("uet")) {
      // A tenant's own UET inside the edge transport takes the names too.
      for (const char* layer : {"uet", "ses"}) {
        layers_["outer"][layer] = std::move(layers_[layer]);
        layers_.erase(layer);
      }
    }
    const auto wrapped = is_uet && holds(bytes, 2) ? add_uet(layers_, ip, at_hand(ip.bytes())) : std::nullopt;
    // Only the outermost tunnel is opened.
    if (layers_.contains("outer")) return {};
    if (wrapped) set_outer_aside();
    return datagram->destination_port == VxlanHeader::udp_port ? tunnel(bytes) : wrapped;
  }

  /// The inner frame takes the layers' names, so that `ip` is always the packet that `roce` is in.
  void set_outer_aside() {
    Json outer;
    for (const char* layer : {"eth", "vlans", "ip", "udp"}) {
      if (layers_.contains(layer)) outer[layer] = std::move(layers_[layer]);
      layers_.erase(layer);
    }
    layers_["outer"] = std::move(outer);
  }

  std::optional<ByteSpan> tunnel(ByteSpan bytes) {
    const auto* vxlan = take<VxlanHeader>(bytes);
    if (vxlan == nullptr) return {};
    set_outer_aside();
    layers_["vxlan"] = {{"vni", vxlan->shifted_vni >> VxlanHeader::vni_shift}};
    if ((vxlan->flags & VxlanHeader::vni_valid) == 0) add_problem(layers_, "bad_vxlan_flags");
    return bytes;
  }

  Json& layers_;
  const std::uint8_t* captured_end_;
};

}  // namespace

void add_problem(Json& layers, const char* problem) { layers["problems"].push_back(problem); }

void add_layers(Json& layers, CapturedFrame frame) {
  const std::size_t captured = frame.bytes.size();
  layers["length"] = frame.length;
  if (frame.other_link_type) {
    layers["link_type"] = *frame.other_link_type;
    return add_problem(layers, "not_ethernet");
  }
  if (captured < frame.length) {
    layers["captured"] = captured;
    add_problem(layers, "truncated");
    // A damaged record can claim any length, but no IP packet reaches further than this.
    constexpr std::size_t longest_packet = sizeof(Ipv6Header) + 0xffff;
    frame.bytes.resize(std::min(frame.length, captured + longest_packet));
  }
  Walk walk{layers, frame.bytes.data() + captured};
  if (const auto inner = walk.frame(frame.bytes)) walk.frame(*inner);
}

}  // namespace weft::decode
