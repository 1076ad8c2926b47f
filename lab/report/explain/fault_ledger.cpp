#include "lab/report/explain/fault_ledger.hpp"

#include "lab/sim/frame_class.hpp"

namespace weft::lab {

FaultLedger::Counts FaultLedger::Counts::of(const Packet& packet, const Harm& harm) {
  return {.frames = 1,
          .bytes = wire_size(packet.size()),
          .lost = harm.lost ? 1U : 0U,
          .lost_tails = harm.lost && class_of(packet) == FrameClass::last_data ? 1U : 0U,
          .duplicated = harm.duplicated ? 1U : 0U,
          .overtaken = harm.held > Duration{} ? 1U : 0U};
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

FaultLedger::FaultLedger(const Lab& lab) {
  for (NodeId host = 0; host < lab.topology.host_count(); ++host)
    nodes_.emplace(lab.addressing.address_of(lab.topology.uplink_of(host)), host);
  for (const auto& [leaf, speaks_uet] : lab.vteps) nodes_.emplace(lab.addressing.loopback_of(leaf), leaf);
}

FaultLedger::Ends FaultLedger::ends_of(const Packet& packet) const {
  const IpView ip = innermost_ip(packet);
  if (!ip) return {.is_data = is_data(packet)};
  const auto source = nodes_.find(ip.source());
  const auto destination = nodes_.find(ip.destination());
  if (source == nodes_.end() || destination == nodes_.end()) return {.is_data = is_data(packet)};
  return {source->second, destination->second, is_data(packet)};
}

void FaultLedger::note(WireId wire, const Packet& packet, const Harm& harm, Time now) {
  const Counts one = Counts::of(packet, harm);
  const Ends ends = ends_of(packet);
  crossings_[wire][ends] += {one, ends.is_data ? one : Counts{}, now, now};
}

const std::map<FaultLedger::Ends, FaultLedger::Crossings>& FaultLedger::crossings_of(WireId wire) const {
  static const std::map<Ends, Crossings> none;
  const auto found = crossings_.find(wire);
  return found == crossings_.end() ? none : found->second;
}

}  // namespace weft::lab
