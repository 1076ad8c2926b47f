#include "control/interim_responder.hpp"

#include "control/resolution.hpp"

namespace weft {

InterimResponder::InterimResponder(const Layout& layout, SharedTables tables, PacketPool& pool, UpdateSink& shards,
                                   bgp::Network& network)
    : layout_{layout},
      tables_{std::move(tables)},
      network_{network},
      neighbors_{layout, tables_},
      responder_{layout, neighbors_, vteps_, pool, shards},
      own_packets_{layout, tables_, neighbors_, responder_} {}

bool InterimResponder::take(Event& event, Time now) {
  constexpr std::size_t max_punts_kept = 1024;  // each holds an mbuf
  auto* punt = std::get_if<Punt>(&event);
  if (punt == nullptr || is_outdated(*punt, layout_)) return true;

  if (const IpView ip = packet_for_bgp(*punt, layout_)) {
    network_.deliver(*layout_.interface_at(punt->port, punt->vlan), ip.bytes());
    return false;
  }
  if (can_answer(*punt)) {
    if (const auto reason = responder_.on_punt(*punt, now)) responder_.discard(*punt, *reason);
    return false;
  }
  if (punt->cause == Punt::Cause::suppressed) {
    responder_.send_to_vteps(*punt);
    punt->cause = Punt::Cause::snooped;
  }
  if (++punts_kept_ <= max_punts_kept) return true;
  responder_.discard(*punt, Drop::control_rate_limit);
  return false;
}

bool InterimResponder::can_answer(const Punt& punt) {
  using Cause = Punt::Cause;
  if (punt.cause == Cause::lldp || punt.cause == Cause::snooped || punt.cause == Cause::suppressed) return false;
  if (punt.cause != Cause::addressed) return true;
  const ByteSpan frame = punt.packet.head();
  if (!announces_neighbor(frame)) {
    const IpView ip = IpView::in_untagged(frame);
    return !carries_icmp(ip) || !icmp_is_valid(ip) || !too_big_in(ip);
  }
  // An announcement is a request in form only.
  const std::optional<Resolution> message = parse_resolution(frame);
  return message && message->is_request && message->sender != message->target;
}

}  // namespace weft
