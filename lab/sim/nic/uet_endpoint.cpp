#include "lab/sim/nic/uet_endpoint.hpp"

#include "transport/uet/names.hpp"

namespace weft::lab {
namespace {

[[gnu::cold, gnu::noinline]] void count_drop(uet::RxStatus status, NamedDrops& drops) {
  ++drops["host_" + to_text(status)];
}

}  // namespace

void UetEndpoint::receive(const Packet& packet, Time now, NamedDrops& drops) {
  const uet::RxStatus status = transport_.receive(packet.head(), packet.size(), now);
  // A frame that is not UET is a switch's ICMP error, which a host takes and ignores.
  if (status > uet::RxStatus::not_uet) count_drop(status, drops);
}

/// UET's priority has no pauses, so the endpoint reports the backlog in its ACKs.
void UetEndpoint::on_backlog(const ReceiveBacklog& backlog) {
  const std::int64_t pressure = uet::max_back_pressure * backlog.excess.count / backlog.max_excess.count;
  transport_.hold_back(backlog.drain_rate, static_cast<std::uint8_t>(pressure));
}

}  // namespace weft::lab
