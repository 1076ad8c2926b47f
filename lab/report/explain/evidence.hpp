#pragma once

#include <string>
#include <vector>

#include "lab/model/ideal/ideal.hpp"
#include "lab/report/explain/fault_ledger.hpp"
#include "lab/report/explain/observations.hpp"
#include "lab/report/explain/pause_ledger.hpp"
#include "lab/report/result.hpp"

namespace weft::lab {

inline double time_share(Duration part, Duration whole) {
  return static_cast<double>(part.count()) / static_cast<double>(std::max<std::int64_t>(whole.count(), 1));
}
inline double share_of(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
}
inline Duration part_of(Duration span, double share) {
  return Duration{static_cast<std::int64_t>(static_cast<double>(span.count()) * share)};
}
/// By how much one duration is longer than another; zero if it is not.
inline Duration beyond(Duration span, Duration other) { return std::max(span - other, Duration{}); }

PerNic<bool> nics_on_edge_transport(const Lab& lab);

/// The frames that were dropped because a buffer, a queue or a window was full.
std::uint64_t overflows_among(const NamedDrops& drops);

/// All that is known about a finished simulation, or about a live run so far.
struct Evidence {
  const Lab& lab;
  const Result& result;
  const Ideal& ideal;
  const PathLedger& paths;
  const PauseLedger& pauses;
  const FaultLedger& faults;
  const Observations* live = nullptr;  // null for a simulation
  // These values are cached, since asking the lab takes a pass over its hosts or switches.
  bool sprays = lab.sprays();
  bool has_credits = lab.has_credits();
  bool has_edge_transport = lab.has_edge_transport();
  PerNic<bool> on_edge_transport = nics_on_edge_transport(lab);
  std::uint64_t overflows = overflows_among(result.drops);
  std::vector<std::vector<FlowId>> flows_by_wire = paths.flows_by_wire();

  std::string name_of(WireId wire) const { return lab.topology.wire_name(wire); }
  /// A name such as "flow 3 (h0 to h4)".
  std::string name_of_flow(FlowId flow) const;
  const std::vector<FlowId>& flows_over(WireId wire) const { return flows_by_wire[wire]; }
  bool is_on_edge_transport(NicId nic) const { return on_edge_transport[nic]; }
  /// When the wire was at its busiest: in a live run, its longest contention if it had any; otherwise the whole run.
  Interval peak_period_of(WireId wire) const;
  /// The flows that shared a wire during the peak period of `crowded`. A live run leaves out those that sent next to
  /// nothing.
  std::vector<FlowId> rivals_on(WireId wire, WireId crowded) const;
  /// The speed that a fault slowed the wire to for most of its peak period, or else its nominal speed.
  Rate usual_speed_of(WireId wire) const;
  /// The share of the time that the wire was busy, from the first of these flows' starts to the last of their ends, or
  /// over the whole run if there are no flows. In a live run, the period is the wire's longest contention, if it had
  /// any.
  double busy_share(WireId wire, const std::vector<FlowId>& flows) const;
};

}  // namespace weft::lab
