#include "pipeline/features/edge_dcqcn/dcqcn_port.hpp"

#include "pipeline/shard_parts.hpp"
#include "transport/roce/validation.hpp"

namespace weft::edge {
namespace {

/// Only the headers need be in the packet's first piece.
std::size_t bytes_at_hand(const Packet& packet, IpView ip) {
  return packet.head().size() - static_cast<std::size_t>(ip.available().data() - packet.data());
}

/// The BTH of a sound RoCE packet, or null. A transport that weft does not know, such as XRC, still has a flow to pace.
const roce::Bth* usable_bth(const Packet& packet, IpView ip) {
  const roce::Bth* bth = roce::bth_in(ip);
  if (bth == nullptr || !roce::has_sound_envelope(ip)) return nullptr;
  const roce::ParseStatus status = roce::transport_status(ip, *bth, bytes_at_hand(packet, ip));
  return status == roce::ParseStatus::valid || status == roce::ParseStatus::unknown_opcode ? bth : nullptr;
}

/// The packet must be RoCE.
roce::Received roce_in(const Packet& packet, IpView ip) { return roce::parse(ip, bytes_at_hand(packet, ip)); }

/// The packet must be RoCE.
bool is_from_echo_port(IpView ip) { return header<UdpHeader>(ip.payload().data()).source_port == echo_source_port; }

VlanId vlan_of(const Packet& packet, const PortLayout& port) {
  if (header<EthernetHeader>(packet.data()).type != ether_type::vlan) return port.untagged;
  return header<VlanTag>(packet.data() + ethernet_size).control & VlanTag::vlan_mask;
}

Peers peers_of(Direction direction, IpView ip, VlanId vlan) {
  if (direction == Direction::from_host) return {ip.source(), ip.destination(), vlan};
  return {ip.destination(), ip.source(), vlan};
}

/// A DSCP that selects the priority: the one given if it does, or if none does.
unsigned dscp_for(Priority priority, unsigned given, const PortProfile& port) {
  if (port.by_dscp[given] == priority) return given;
  if (port.by_dscp[roce::usual_dscp] == priority) return roce::usual_dscp;
  const auto* found = std::ranges::find(port.by_dscp, priority);
  return found == port.by_dscp.end() ? given : static_cast<unsigned>(found - port.by_dscp.begin());
}

std::uint16_t with_pcp(std::uint16_t tag_bits, Priority priority) {
  constexpr unsigned below_pcp = (1U << VlanTag::pcp_shift) - 1;
  return static_cast<std::uint16_t>((tag_bits & below_pcp) | priority << VlanTag::pcp_shift);
}

/// Moves a RoCE frame into a lossless priority, and makes it ECN-capable. The ICRC covers none of what this changes.
void make_lossless(Frame& frame, IpView ip, const PortProfile& port) {
  Priority& priority = frame.arrival.priority;
  if (!port.lossless.has(priority)) {
    const Priority usual = port.by_dscp[roce::usual_dscp];
    priority = port.lossless.has(usual) ? usual : *port.lossless.begin();
  }
  frame.tag_bits = with_pcp(frame.tag_bits, priority);
  const TrafficClass given = ip.traffic_class();
  if (given.ecn() != Ecn::not_ect && port.by_dscp[given.dscp()] == priority) [[likely]]
    return;
  const Ecn ecn = given.ecn() == Ecn::not_ect ? Ecn::ect0 : given.ecn();
  const TrafficClass wanted = TrafficClass::of(dscp_for(priority, given.dscp(), port), ecn);
  if (wanted.bits != given.bits) ip.set_traffic_class(wanted);
}

/// What a dry run can know of a DcqcnPort, which is all that does not depend on its flows.
class DcqcnPreview final : public PortFeature {
 public:
  explicit DcqcnPreview(const PortProfile& port) : port_{port} {}

  MaybeDrop on_ingress(Frame& frame, Time /*now*/) override {
    const roce::Bth* bth = usable_bth(frame.packet, frame.ip());
    if (bth == nullptr || bth->opcode == roce::Opcode::cnp) return {};
    const Priority given = frame.arrival.priority;
    make_lossless(frame, frame.ip(), port_);
    explanation_ = "the port holds it to its flow's rate";
    if (frame.arrival.priority != given)
      explanation_ += ", and moves it to lossless priority " + std::to_string(frame.arrival.priority);
    return {};
  }

  void on_egress(Packet& packet, const EgressState& /*state*/, Time /*now*/) override {
    const IpView ip = IpView::in_frame(packet.extent());
    const roce::Bth* bth = usable_bth(packet, ip);
    if (bth != nullptr && bth->opcode == roce::Opcode::cnp && is_from_echo_port(ip)) packet = {};
  }

  std::string take_explanation() override { return std::exchange(explanation_, {}); }

 private:
  const PortProfile& port_;
  std::string explanation_;
};

}  // namespace

std::unique_ptr<PortFeature> make_dcqcn_port(const FeatureContext& context) {
  if (!context.layout.ports[context.port].dcqcn) return nullptr;
  if (context.shard == nullptr) return std::make_unique<DcqcnPreview>(context.layout.qos.ports[context.port]);
  if (!context.shard->traffic.owns(context.port)) return nullptr;
  return std::make_unique<DcqcnPort>(*context.shard, context.port);
}

DcqcnPort::DcqcnPort(ShardParts& shard, PortId id)
    : switch_layout_{shard.layout},
      id_{id},
      layout_{shard.layout.ports[id]},
      profile_{shard.layout.qos.ports[id]},
      macs_{shard.bridge.table()},
      buffer_{shard.traffic.buffer()},
      counters_{shard.traffic.counters(id)},
      totals_{shard.totals},
      pool_{shard.pool},
      pacer_{shard.layout, id, shard.traffic, shard.pool},
      notification_{pacer_.notification()},
      receivers_{shard.layout} {}

bool DcqcnPort::survives(const Layout& before) const {
  const auto terms = [this](const Layout& layout) {
    const PortLayout& own = layout.ports[id_];
    const PortProfile& link = layout.qos.ports[id_];
    return std::tuple{own.dcqcn,  own.interface, own.untagged, link.lossless, link.by_dscp,
                      link.speed, link.cable,    link.delay,   link.mtu};
  };
  return terms(before) == terms(switch_layout_) && (before.ports[id_].tagged & ~layout_.tagged).none();
}

void DcqcnPort::release(Burst& out, Time now) {
  if (now != never) return pacer_.release(out, now);
  pacer_.surrender(out);
  if (pacer_.frames_waiting() == 0) buffer_.pause_apart(id_);
}

void DcqcnPort::report(Time now, ShardReport& report) const {
  report.traffic.waiting += static_cast<std::int64_t>(pacer_.frames_waiting() + cnps_.size());
  pacer_.report(now, report.flows);
}

/// It takes every IP packet for RoCE without options, since a wrong guess costs less than the checks would.
[[gnu::flatten]] void DcqcnPort::prefetch(Burst& burst) const {
  if (!pacer_.has_many_flows()) return;
  std::array<ShortKey, Burst::capacity> keys;
  std::size_t count = 0;
  const VlanId untagged = layout_.untagged;
  const auto add_key = [&](IpView ip, VlanId vlan) {
    if (const auto* bth = header_at<roce::Bth>(ip.available(), ip_header_size(ip.family()) + sizeof(UdpHeader)))
      keys[count++] = ShortKey::from_host(ip, vlan, bth->dest_qp());
  };
  burst.for_each([&](const Packet& packet) {
    const ByteSpan bytes = packet.head();
    if (bytes.size() < min_frame_size) return;
    if (header<EthernetHeader>(bytes.data()).type == ether_type::ipv4) [[likely]] {
      add_key(IpView::of(bytes.subspan(ethernet_size), Family::ipv4), untagged);
    } else {
      add_key(IpView::in_frame(bytes), vlan_of(packet, layout_));
    }
  });
  pacer_.prefetch(std::span{keys}.first(count));
}

[[gnu::flatten]] MaybeDrop DcqcnPort::on_ingress(Frame& frame, Time now) {
  if (!plain_shape_.matches(frame.packet) || frame.arrival.priority != plain_priority_)
    return check_and_pace(frame, now);
  const ByteSpan bytes = frame.packet.extent();
  frame.tag_bits = with_pcp(frame.tag_bits, plain_priority_);
  pacer_.pace(frame, IpView::of(bytes.subspan(ethernet_size), Family::ipv4),
              header<roce::Bth>(&bytes[FrameShape::bth_at]), now);
  return {};
}

[[gnu::flatten, gnu::noinline]] MaybeDrop DcqcnPort::check_and_pace(Frame& frame, Time now) {
  const IpView ip = frame.ip();
  const roce::Bth* bth = usable_bth(frame.packet, ip);
  if (bth == nullptr) return {};
  if (bth->opcode == roce::Opcode::cnp) [[unlikely]] {
    host_sends_cnps_ = true;
    return {};
  }
  const Priority sent_in = frame.arrival.priority;
  make_lossless(frame, ip, profile_);
  if (frame.arrival.priority != sent_in) buffer_.pause_together(id_, frame.arrival.priority, sent_in);
  if (PairFinder::may_tell(*bth)) {
    learn(Direction::from_host, frame.packet, ip, frame.vlan, now);
  } else if (ip.is_plain_ipv4()) {
    // A frame that arrives as this one now is will need no rewriting.
    plain_shape_ = FrameShape{frame.packet};
    plain_priority_ = frame.arrival.priority;
  }
  pacer_.pace(frame, ip, *bth, now);
  return {};
}

void DcqcnPort::end_burst() { pacer_.end_burst(); }

[[gnu::noinline]] void DcqcnPort::learn(Direction direction, const Packet& packet, IpView ip, VlanId vlan, Time now) {
  const Peers peers = peers_of(direction, ip, vlan);
  const std::optional<QpPair> pair = pair_finder_.watch(direction, peers, roce_in(packet, ip), packet);
  Receiver* receiver = pair ? receiver_for({peers, pair->local}, now) : nullptr;
  if (receiver == nullptr || (receiver->certain && !pair->certain)) return;
  if (receiver->partner != pair->remote) ++counters_.edge.pairings_learned;
  receiver->partner = pair->remote;
  receiver->certain = pair->certain;
}

[[gnu::noinline]] DcqcnPort::Receiver* DcqcnPort::receiver_for(const FlowKey& key, Time now) {
  auto* entry = receivers_.find(key, now);
  if (entry == nullptr) entry = receivers_.add(key, {}, now);
  if (entry != nullptr) return &entry->value;
  ++counters_.edge.pairings_refused;
  return nullptr;
}

[[gnu::flatten]] void DcqcnPort::on_egress(Packet& packet, const EgressState& state, Time now) {
  const IpView ip = IpView::in_frame(packet.extent());
  const roce::Bth* bth = usable_bth(packet, ip);
  if (bth == nullptr) return;
  const VlanId vlan = vlan_of(packet, layout_);
  const roce::Kind kind = roce::traits_of(bth->opcode).kind;
  if (kind == roce::Kind::cnp) {
    if (consumes_cnp(peers_of(Direction::to_host, ip, vlan), bth->dest_qp(), is_from_echo_port(ip), now)) packet = {};
    return;
  }
  if (PairFinder::may_tell(*bth)) learn(Direction::to_host, packet, ip, vlan, now);
  // Acknowledgements are not paced, so a mark on one has no rate to cut.
  if (ip.traffic_class().ecn() == Ecn::ce && kind != roce::Kind::acknowledge)
    answer_mark(packet, state.priority, peers_of(Direction::to_host, ip, vlan), roce_in(packet, ip), now);
}

[[gnu::noinline]] bool DcqcnPort::consumes_cnp(const Peers& peers, roce::QpNumber dest_qp, bool echo, Time now) {
  std::optional<roce::QpNumber> flow = dest_qp;
  if (!echo) {
    const auto* entry = receivers_.find(FlowKey{peers, dest_qp}, now);
    flow = entry != nullptr ? entry->value.partner : std::nullopt;
  }
  const bool matched = flow && pacer_.on_cnp({peers, *flow}, now);
  ++(matched ? counters_.edge.cnps_received : counters_.edge.cnps_unmatched);
  return matched || echo;
}

/// A flooded frame also passes ports that its destination is not behind. A CNP from there would mislead bridges.
bool DcqcnPort::is_behind_port(VlanId vlan, MacAddress mac) const {
  if (vlan == no_vlan) return true;
  const MacEntry* entry = macs_.find({vlan, mac});
  return entry != nullptr && entry->location == Location::port(id_);
}

[[gnu::noinline]] void DcqcnPort::answer_mark(const Packet& packet, Priority priority, const Peers& peers,
                                              const roce::Received& roce, Time now) {
  const auto& link = header<EthernetHeader>(packet.data());
  if (!peers.local.is_host() || !peers.remote.is_host() || !is_behind_port(peers.vlan, link.destination)) return;
  // Or the sender would be told twice.
  if (host_sends_cnps_) roce.ip.set_ecn(Ecn::ect0);
  Receiver* known = receiver_for({peers, roce.headers.dest_qp}, now);
  Receiver& receiver = known != nullptr ? *known : overflow_;
  if (!receiver.marks.answers_mark(notification_.interval, now)) return;

  Packet cnp = pool_.allocate(roce::frame_size(roce.ip.family(), roce::Opcode::cnp, 0));
  if (!cnp) return;
  const bool echo = !receiver.partner;
  const roce::Path back{.source_mac = link.destination,
                        .destination_mac = link.source,
                        .source = peers.local,
                        .destination = peers.remote,
                        .source_port = echo ? echo_source_port : std::uint16_t{0},
                        .traffic_class = TrafficClass::of(notification_.dscp, Ecn::ect0)};
  const roce::Headers headers = receiver.partner ? roce::cnp_for(*receiver.partner, roce.headers.partition)
                                                 : roce::cnp_for(roce.headers.dest_qp, echo_partition);
  roce::write_headers(cnp.data(), back, headers, 0);
  roce::seal(cnp.head());
  cnp.metadata().tag = peers.vlan;
  cnps_.push(std::move(cnp));
  ++totals_.generated;
  ++counters_.priorities[priority].cnps_sent;
  if (echo) ++counters_.edge.cnps_echoed;
}

bool DcqcnPort::take_reply(Frame& frame) {
  if (cnps_.empty()) return false;
  frame.packet = cnps_.pop();
  const Priority priority = profile_.by_dscp[static_cast<std::size_t>(notification_.dscp)];
  frame.arrival = {id_, priority, false, static_cast<std::uint16_t>(frame.packet.size())};
  frame.source = Location::port(id_);
  frame.vlan = frame.packet.metadata().tag;
  frame.tag_bits = priority << VlanTag::pcp_shift;
  return true;
}

}  // namespace weft::edge
