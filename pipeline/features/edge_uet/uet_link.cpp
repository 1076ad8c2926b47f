#include "pipeline/features/edge_uet/uet_link.hpp"

#include <algorithm>

namespace weft::edge {
namespace {

/// Calls `visit(ByteView)` on the parts of a frame that lie from `start` up to `end`.
void each_part(const Packet& packet, std::size_t start, std::size_t end, auto visit) {
  std::size_t offset = 0;
  packet.for_each_piece([&](ByteView piece) {
    const std::size_t from = std::max(start, offset);
    const std::size_t to = std::min(end, offset + piece.size());
    if (from < to) visit(piece.subspan(from - offset, to - from));
    offset += piece.size();
  });
}

Be32 crc_of(const Packet& packet, IpView ip) {
  uet::Crc crc{ip};
  each_part(packet, ethernet_size + ip.header_size() + sizeof(UdpHeader),
            ethernet_size + ip.total_size() - uet::crc_size, [&](ByteView part) { crc.add(part); });
  return crc.value();
}

}  // namespace

bool crc_is_valid(const Packet& packet, IpView ip) {
  const std::size_t end = ethernet_size + ip.total_size();
  std::array<std::uint8_t, uet::crc_size> trailer{};
  auto* next = trailer.data();
  each_part(packet, end - uet::crc_size, end, [&](ByteView part) { next = std::ranges::copy(part, next).out; });
  return load<Be32>(trailer.data()) == crc_of(packet, ip);
}

std::optional<PeerId> UetLink::peer_at(const IpAddress& address) const {
  const VtepId* vtep = tables_.tunnels->ids.find(address);
  return vtep != nullptr ? tables_.tunnels->uet_peers[*vtep] : std::nullopt;
}

/// Neighbouring entropy values take the uplinks in turn, so a few of them are sure to cover all. Counts the drop when
/// there is no way.
const TunnelPath* UetLink::choose_path(PeerId peer, uet::Entropy entropy) {
  const std::vector<TunnelPath>& paths = paths_to(peer);
  Drop reason = paths.empty() ? Drop::vxlan_no_route : Drop::neighbor_unresolved;
  for (std::size_t skipped = 0; skipped < paths.size(); ++skipped) {
    const TunnelPath& path =
        paths[static_cast<std::uint32_t>(entropy + skipped) % static_cast<std::uint32_t>(paths.size())];
    const InterfaceId interface = *layout.ports[path.port].interface;
    if (!path.headers) {
      events_.post(NeighborNeeded{{path.next_hop, interface}});
      continue;
    }
    // An uplink that takes nothing must not gather resends and ACKs without end.
    const TunnelAccount& account = traffic.buffer().tunnel();
    Bytes waiting;
    if (account.free() < account.use()) {
      for (const Priority priority : PrioritySet::all()) waiting += account.queued({path.port, priority});
    }
    if (waiting <= account.free()) return &path;
    reason = Drop::queue_full;
  }
  drop({}, local_origin, reason);
  return nullptr;
}

Duration UetLink::time_until_room(PeerId peer) const {
  const TunnelAccount& account = traffic.buffer().tunnel();
  Bytes excess;
  Rate speed;
  for (const TunnelPath& path : paths_to(peer)) {
    const PortProfile& port = layout.qos.ports[path.port];
    const Priority priority = port.by_dscp[uet::dscp::trimmable];
    const std::optional<EcnCurve>& ecn = port.priorities[priority].ecn;
    if (!ecn) return {};
    const Bytes wanted = ecn->min / 2;
    // One uplink that is stuck must not stand for the rest.
    excess += std::min(account.queued({path.port, priority}) - wanted, wanted);
    speed.bits_per_second += port.nominal_speed.bits_per_second;
  }
  return excess > Bytes{} ? excess / speed : Duration{};
}

void UetLink::send(PeerId peer, const uet::Outgoing& headers, Time now) {
  ++totals_.generated;
  const TunnelPath* path = choose_path(peer, headers.entropy);
  if (path == nullptr) return;
  launch(peer, *path, headers, pool.allocate(headers.frame_size(ends_of(peer).address.family())), now);
}

void UetLink::send(PeerId peer, const uet::Outgoing& headers, const Packet& frame, Time now) {
  ++totals_.copied;
  const TunnelPath* path = choose_path(peer, headers.entropy);
  if (path == nullptr) return;
  Packet packet = frame.share(pool);
  if (packet && !packet.extend(pool, uet::crc_size)) packet = {};
  if (packet) packet.push(headers.payload_offset(ends_of(peer).address.family()));
  launch(peer, *path, headers, std::move(packet), now);
}

void UetLink::launch(PeerId peer, const TunnelPath& path, const uet::Outgoing& headers, Packet packet, Time now) {
  if (!packet) return drop({}, local_origin, Drop::no_packet_memory);
  const EthernetHeader link = path.headers->link();
  const UetVtep& ends = ends_of(peer);
  uet::write_headers(packet.data(), {link.source, link.destination, ends.local, ends.address}, headers);
  const IpView ip = IpView::in_untagged(packet.extent());
  store(packet.last_piece().last(uet::crc_size).data(), crc_of(packet, ip));
  const Arrival arrival{.priority = layout.qos.ports[path.port].by_dscp[ip.traffic_class().dscp()],
                        .tunnelled = true,
                        .size = static_cast<std::uint16_t>(packet.size())};
  traffic.enqueue(std::move(packet), path.port, arrival, now);
}

}  // namespace weft::edge
