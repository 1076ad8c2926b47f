#include "lab/report/explain/fault_ledger.hpp"

#include "lab/sim/frame_class.hpp"

namespace weft::lab {

FaultLedger::Counts FaultLedger::Counts::of(const Packet& packet, const Damage& damage) {
  return {.frames = 1,
          .bytes = wire_size(packet.size()),
          .lost = damage.lost ? 1U : 0U,
          .lost_tails = damage.lost && class_of(packet) == FrameClass::last_data ? 1U : 0U,
          .duplicated = damage.duplicated ? 1U : 0U,
          .overtaken = damage.held > Duration{} ? 1U : 0U};
}

FaultLedger::Counts& FaultLedger::Counts::operator+=(const Counts& other) {
  frames += other.frames;
  bytes += other.bytes;
  lost += other.lost;
  lost_tails += other.lost_tails;
  duplicated += other.duplicated;
  overtaken += other.overtaken;
  return *this;
}

FaultLedger::Crossings& FaultLedger::Crossings::operator+=(const Crossings& other) {
  all += other.all;
  data += other.data;
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  return *this;
}

FaultLedger::FaultLedger(const Lab& lab) : nics_{lab} {
  for (const auto& [leaf, speaks_uet] : lab.vteps) vteps_.emplace(lab.addressing.loopback_of(leaf), leaf);
}

FaultLedger::End FaultLedger::end_at(const IpAddress& address) const {
  if (const std::optional<NicId> nic = nics_.find(address)) return *nic;
  const auto vtep = vteps_.find(address);
  return vtep != vteps_.end() ? End{vtep->second} : End{};
}

FaultLedger::Ends FaultLedger::ends_of(const Packet& packet) const {
  const IpView ip = innermost_ip(packet);
  if (!ip) return {.is_data = is_data(packet)};
  const End from = end_at(ip.source());
  const End to = end_at(ip.destination());
  if (from == End{} || to == End{}) return {.is_data = is_data(packet)};
  return {from, to, is_data(packet)};
}

void FaultLedger::note(WireId wire, const Packet& packet, const Damage& damage, Time now) {
  const Counts one = Counts::of(packet, damage);
  const Ends ends = ends_of(packet);
  crossings_[wire][ends] += {one, ends.is_data ? one : Counts{}, now, now};
}

const std::map<FaultLedger::Ends, FaultLedger::Crossings>& FaultLedger::crossings_of(WireId wire) const {
  static const std::map<Ends, Crossings> none;
  const auto found = crossings_.find(wire);
  return found == crossings_.end() ? none : found->second;
}

}  // namespace weft::lab
