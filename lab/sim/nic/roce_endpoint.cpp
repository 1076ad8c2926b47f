#include "lab/sim/nic/roce_endpoint.hpp"

namespace weft::lab {
namespace {

nic::NicProfile nic_profile(const Lab& lab, NicId id) {
  const HostProfile& profile = *lab.profiles[id];
  const Notification notification = profile.congestion->notification().value_or(Notification{});
  return {.speed = lab.topology.speed_of(id),
          .congestion = profile.congestion.get(),
          .obeys_pause = profile.obeys_pause ? PrioritySet::all() : PrioritySet{},
          .cnp_priority = lab.priority_at(id, static_cast<unsigned>(notification.dscp))};
}

[[gnu::cold, gnu::noinline]] void count_drop(nic::RxStatus status, NamedDrops& drops) {
  ++drops["host_" + to_text(status)];
}

}  // namespace

RoceEndpoint::RoceEndpoint(const Lab& lab, NicId id, roce::Memory& memory, nic::Observer& observer)
    : nic_{nic_profile(lab, id), memory, observer} {}

void RoceEndpoint::receive(const Packet& packet, Time now, NamedDrops& drops) {
  const nic::RxStatus status = nic_.receive(packet.head(), packet.size(), now);
  // A frame that is not RoCE is a switch's ICMP error, which a host takes and ignores.
  if (status != nic::RxStatus::accepted && status != nic::RxStatus::pause && status != nic::RxStatus::not_roce)
    count_drop(status, drops);
}

}  // namespace weft::lab
