#include "pipeline/features/edge_dcqcn/dcqcn_port.hpp"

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

}  // namespace

DcqcnPort::DcqcnPort(const Layout& layout, PortId id, const FdbTable& macs, TrafficManager& traffic, PacketPool& pool)
    : id_{id},
      layout_{layout.ports[id]},
      profile_{layout.qos.ports[id]},
      notification_{layout_.dcqcn->notification},
      macs_{macs},
      buffer_{traffic.buffer()},
      counters_{traffic.counters(id)},
      pool_{pool},
      pacer_{layout, id, traffic, pool},
      receivers_{layout} {}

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

[[gnu::flatten]] void DcqcnPort::on_arrival(Frame& frame, Time now) {
  const roce::Received roce = roce_in(frame.packet, frame.ip());
  if (!is_usable(roce)) return;
  if (roce.headers.opcode == roce::Opcode::cnp) {
    host_sends_cnps_ = true;
    return;
  }
  make_lossless(frame, roce.ip);
  const Peers peers{roce.ip.source(), roce.ip.destination(), frame.vlan};
  learn(Direction::from_host, peers, roce, frame.packet, now);
  pacer_.pace(frame, {peers, roce.headers.dest_qp}, roce.headers.opcode, now);
}

/// The ICRC covers none of what this changes.
void DcqcnPort::make_lossless(Frame& frame, IpView ip) {
  Priority& priority = frame.arrival.priority;
  if (!profile_.lossless.has(priority)) {
    const Priority usual = profile_.by_dscp[roce::usual_dscp];
    const Priority lossless = profile_.lossless.has(usual) ? usual : *profile_.lossless.begin();
    buffer_.pause_together(id_, lossless, priority);
    priority = lossless;
  }
  constexpr unsigned below_pcp = (1U << VlanTag::pcp_shift) - 1;
  frame.tag_bits = (frame.tag_bits & below_pcp) | priority << VlanTag::pcp_shift;
  const TrafficClass given = ip.traffic_class();
  const Ecn ecn = given.ecn() == Ecn::not_ect ? Ecn::ect0 : given.ecn();
  const TrafficClass wanted = TrafficClass::of(dscp_for(priority, given.dscp(), profile_), ecn);
  if (wanted.bits != given.bits) ip.set_traffic_class(wanted);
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

bool DcqcnPort::consumes(const Packet& packet, Priority priority, Time now) {
  const roce::Received roce = roce_in(packet, IpView::in_frame(packet.extent()));
  if (!is_usable(roce)) return false;
  const Peers peers{roce.ip.destination(), roce.ip.source(), vlan_of(packet, layout_)};
  const roce::Kind kind = roce.headers.traits().kind;
  if (kind == roce::Kind::cnp) return consumes_cnp(peers, roce, now);
  learn(Direction::to_host, peers, roce, packet, now);
  // Acknowledgements are not paced, so a mark on one has no rate to cut.
  if (roce.ip.traffic_class().ecn() == Ecn::ce && kind != roce::Kind::acknowledge) {
    answer_mark(packet, priority, peers, roce, now);
  }
  return false;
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
  ++counters_.priorities[priority].cnps_sent;
  if (echo) ++counters_.edge.cnps_echoed;
}

bool DcqcnPort::take_cnp(Frame& frame) {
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
