#include "pipeline/features/edge_dcqcn/dcqcn_port.hpp"

#include "pipeline/shard_parts.hpp"

namespace weft::edge {
namespace {

/// Only the headers need be in the packet's first piece.
roce::Received roce_in(const Packet& packet, IpView ip) {
  if (!ip) return {};
  return roce::parse(ip, packet.head().size() - static_cast<std::size_t>(ip.available().data() - packet.data()));
}

/// A transport that weft does not know, such as XRC, still has a flow to pace.
bool is_usable(const roce::Received& roce) {
  return roce.status == roce::ParseStatus::valid || roce.status == roce::ParseStatus::unknown_opcode;
}

VlanId vlan_of(const Packet& packet, const PortLayout& port) {
  if (header<EthernetHeader>(packet.data()).type != ether_type::vlan) return port.untagged;
  return header<VlanTag>(packet.data() + ethernet_size).control & VlanTag::vlan_mask;
}

/// A DSCP that selects the priority: the one given if it does, or if none does.
unsigned dscp_for(Priority priority, unsigned given, const PortProfile& port) {
  if (port.by_dscp[given] == priority) return given;
  if (port.by_dscp[roce::usual_dscp] == priority) return roce::usual_dscp;
  const auto* found = std::ranges::find(port.by_dscp, priority);
  return found == port.by_dscp.end() ? given : static_cast<unsigned>(found - port.by_dscp.begin());
}

/// Moves a RoCE frame into a lossless priority, and makes it ECN-capable. The ICRC covers none of what this changes.
void make_lossless(Frame& frame, IpView ip, const PortProfile& port) {
  Priority& priority = frame.arrival.priority;
  if (!port.lossless.has(priority)) {
    const Priority usual = port.by_dscp[roce::usual_dscp];
    priority = port.lossless.has(usual) ? usual : *port.lossless.begin();
  }
  constexpr unsigned below_pcp = (1U << VlanTag::pcp_shift) - 1;
  frame.tag_bits = (frame.tag_bits & below_pcp) | priority << VlanTag::pcp_shift;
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
    const roce::Received roce = roce_in(frame.packet, frame.ip());
    if (!is_usable(roce) || roce.headers.opcode == roce::Opcode::cnp) return {};
    const Priority given = frame.arrival.priority;
    make_lossless(frame, roce.ip, port_);
    explanation_ = "the port holds it to its flow's rate";
    if (frame.arrival.priority != given)
      explanation_ += ", and moves it to lossless priority " + std::to_string(frame.arrival.priority);
    return {};
  }

  void on_egress(Packet& packet, const EgressState& /*state*/, Time /*now*/) override {
    const roce::Received roce = roce_in(packet, IpView::in_frame(packet.extent()));
    if (is_usable(roce) && roce.headers.opcode == roce::Opcode::cnp && roce.source_port == echo_source_port)
      packet = {};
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

bool DcqcnPort::release(Frame& frame, Time now) {
  if (now != never) return pacer_.release(frame, now);
  if (pacer_.surrender(frame)) return true;
  buffer_.pause_apart(id_);
  return false;
}

void DcqcnPort::report(Time now, ShardReport& report) const {
  report.traffic.waiting += static_cast<std::int64_t>(pacer_.frames_waiting() + cnps_.size());
  pacer_.report(now, report.flows);
}

[[gnu::flatten]] void DcqcnPort::prefetch(Burst& burst) const {
  if (!pacer_.has_many_flows()) return;
  std::array<std::uint64_t, Burst::capacity> hashes;
  std::size_t count = 0;
  burst.for_each([&](const Packet& packet) {
    const IpView ip = IpView::in_frame(packet.head());
    if (const roce::Bth* bth = roce::bth_in(ip)) {
      hashes[count++] = FlowKey{{ip.source(), ip.destination(), vlan_of(packet, layout_)}, bth->dest_qp()}.hash();
    }
  });
  pacer_.prefetch(std::span{hashes}.first(count));
}

[[gnu::flatten]] MaybeDrop DcqcnPort::on_ingress(Frame& frame, Time now) {
  const roce::Received roce = roce_in(frame.packet, frame.ip());
  if (!is_usable(roce)) return {};
  if (roce.headers.opcode == roce::Opcode::cnp) {
    host_sends_cnps_ = true;
    return {};
  }
  const Priority sent_in = frame.arrival.priority;
  make_lossless(frame, roce.ip, profile_);
  if (frame.arrival.priority != sent_in) buffer_.pause_together(id_, frame.arrival.priority, sent_in);
  const Peers peers{roce.ip.source(), roce.ip.destination(), frame.vlan};
  learn(Direction::from_host, peers, roce, frame.packet, now);
  pacer_.pace(frame, {peers, roce.headers.dest_qp}, roce.headers.opcode, now);
  return {};
}

void DcqcnPort::learn(Direction direction, const Peers& peers, const roce::Received& roce, const Packet& packet,
                      Time now) {
  if (!PairFinder::may_tell(roce.headers)) return;
  const std::optional<QpPair> pair = pair_finder_.watch(direction, peers, roce, packet);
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

void DcqcnPort::on_egress(Packet& packet, const EgressState& state, Time now) {
  const roce::Received roce = roce_in(packet, IpView::in_frame(packet.extent()));
  if (!is_usable(roce)) return;
  const Peers peers{roce.ip.destination(), roce.ip.source(), vlan_of(packet, layout_)};
  const roce::Kind kind = roce.headers.traits().kind;
  if (kind == roce::Kind::cnp) {
    if (consumes_cnp(peers, roce, now)) packet = {};
    return;
  }
  learn(Direction::to_host, peers, roce, packet, now);
  // Acknowledgements are not paced, so a mark on one has no rate to cut.
  if (roce.ip.traffic_class().ecn() == Ecn::ce && kind != roce::Kind::acknowledge) {
    answer_mark(packet, state.priority, peers, roce, now);
  }
}

bool DcqcnPort::consumes_cnp(const Peers& peers, const roce::Received& cnp, Time now) {
  const bool echo = cnp.source_port == echo_source_port;
  std::optional<roce::QpNumber> flow = cnp.headers.dest_qp;
  if (!echo) {
    const auto* entry = receivers_.find({peers, cnp.headers.dest_qp}, now);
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

void DcqcnPort::answer_mark(const Packet& packet, Priority priority, const Peers& peers, const roce::Received& roce,
                            Time now) {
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
