#include "pipeline/features/edge_uet/uet_link.hpp"

#include <algorithm>

#include "transport/uet/codec.hpp"
#include "transport/uet/crc.hpp"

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

std::size_t trailer_offset(IpView ip) { return ethernet_size + ip.total_size() - uet::crc_size; }

[[gnu::noinline]] std::uint32_t crc_of_pieces(const Packet& packet, IpView ip) {
  const std::size_t in_head = std::min(packet.head().size(), trailer_offset(ip));
  uet::Crc crc{ip, in_head - ethernet_size};
  each_part(packet, in_head, trailer_offset(ip), [&](ByteView part) { crc.add(part); });
  return crc.value();
}

[[gnu::noinline]] std::uint32_t trailer_of_pieces(const Packet& packet, IpView ip) {
  std::array<std::uint8_t, uet::crc_size> trailer{};
  auto* next = trailer.data();
  each_part(packet, trailer_offset(ip), trailer_offset(ip) + uet::crc_size,
            [&](ByteView part) { next = std::ranges::copy(part, next).out; });
  return load<Be32>(trailer.data());
}

/// Writes the headers and the CRC of a packet that has no padding, unless it is empty.
template <Family Underlay>
Packet finish(Packet packet, const TunnelPath& path, const UetVtep& ends, const uet::Outgoing& headers) {
  if (!packet) return packet;
  const auto of_underlay = [](const IpAddress& address) {
    return Underlay == Family::ipv4 ? IpAddress{address.ipv4()} : IpAddress{address.ipv6()};
  };
  const bool is_one_piece = packet.is_one_piece();
  std::uint8_t* start = packet.data();
  const ByteSpan datagram{start + ethernet_size, ip_header_size(Underlay) + headers.udp_length()};
  path.headers->write_link(start);
  write_ip_header(datagram, {of_underlay(ends.local), of_underlay(ends.address), ip_protocol::udp, default_hop_limit,
                             headers.traffic_class()});
  std::uint8_t* udp = &datagram[ip_header_size(Underlay)];
  store(udp, uet::udp_header_of(headers));
  uet::encode(headers, udp + sizeof(UdpHeader));
  const IpView ip = IpView::of(datagram, Underlay);
  if (is_one_piece) [[likely]] {
    uet::seal(ip);
  } else {
    store(packet.last_piece().last(uet::crc_size).data(), Be32{crc_of_pieces(packet, ip)});
  }
  return packet;
}

}  // namespace

bool crc_is_valid(const Packet& packet, IpView ip) {
  return packet.is_one_piece() ? uet::crc_is_valid(ip) : trailer_of_pieces(packet, ip) == crc_of_pieces(packet, ip);
}

std::optional<PeerId> UetLink::peer_at(const IpAddress& address) const {
  const VtepId* vtep = tables_.tunnels->ids.find(address);
  return vtep != nullptr ? tables_.tunnels->uet_peers[*vtep] : std::nullopt;
}

/// Neighbouring entropy values take the uplinks in turn, so a few of them are sure to cover all. Counts the drop when
/// there is no way.
const TunnelPath* UetLink::choose_path(std::span<const TunnelPath> paths, uet::Entropy entropy) {
  const TunnelAccount& account = traffic.buffer().tunnel();
  if (!paths.empty() && account.use() <= account.free()) [[likely]] {
    const TunnelPath& path = paths[entropy % static_cast<std::uint32_t>(paths.size())];
    if (path.headers) [[likely]]
      return &path;
  }
  return search_for_path(paths, entropy);
}

[[gnu::noinline]] const TunnelPath* UetLink::search_for_path(std::span<const TunnelPath> paths, uet::Entropy entropy) {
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
  if (account.use() == Bytes{}) return {};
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

bool UetLink::has_drained_early(PeerId peer) const {
  const auto is_unshaped = [&](const TunnelPath& path) { return !layout.qos.ports[path.port].speed; };
  return std::ranges::any_of(paths_to(peer), is_unshaped) && time_until_room(peer) == Duration{};
}

[[gnu::flatten, gnu::noinline]] void UetLink::send(PeerId peer, const uet::Outgoing& headers, Time now) {
  ++totals_.generated;
  launch(peer, headers, now, [&](Family family) { return pool.allocate(headers.frame_size(family)); });
}

void UetLink::send(PeerId peer, const uet::Outgoing& headers, KeptPacket& frame, Time now) {
  ++totals_.copied;
  launch(peer, headers, now,
         [&](Family family) { return frame.wrap(pool, headers.payload_offset(family), uet::crc_size); });
}

/// `make_packet(Family)` gives the packet, with its headers and CRC still to be written.
void UetLink::launch(PeerId peer, const uet::Outgoing& headers, Time now, auto make_packet) {
  const UetVtep& ends = ends_of(peer);
  const TunnelPath* path = choose_path(tables_.tunnels->paths[ends.id], headers.entropy);
  if (path == nullptr) return;
  Packet packet = ends.local.is_ipv4() ? finish<Family::ipv4>(make_packet(Family::ipv4), *path, ends, headers)
                                       : finish<Family::ipv6>(make_packet(Family::ipv6), *path, ends, headers);
  if (!packet) return drop({}, local_origin, Drop::no_packet_memory);
  const Arrival arrival{.priority = layout.qos.ports[path->port].by_dscp[headers.traffic_class().dscp()],
                        .tunnelled = true,
                        .size = static_cast<std::uint16_t>(packet.size())};
  traffic.enqueue(std::move(packet), path->port, arrival, now);
}

}  // namespace weft::edge
