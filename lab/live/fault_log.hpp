#pragma once

#include <deque>

#include "lab/live/contention_log.hpp"
#include "lab/live/flow_log.hpp"
#include "lab/model/link_sides.hpp"
#include "lab/report/explain/observations.hpp"

namespace weft::lab {

/// The faults of a live lab, from its file and from weft fault, and what each did to programs' traffic.
class FaultLog {
 public:
  /// One fault on one link or host.
  struct Entry {
    Fault fault;
    Observations::Impact impact{};
  };

  /// How many of the ended faults that traffic met are kept, counting back from the latest.
  static constexpr std::size_t max_ended = 1024;

  /// The arguments must outlive this object.
  FaultLog(const Lab& lab, Fabric& fabric, const FlowLog& flows, const ContentionLog& contention);
  FaultLog(const FaultLog&) = delete;
  FaultLog& operator=(const FaultLog&) = delete;

  /// Takes the faults that are active now, and records the changes in the switches' event logs. Call it after each
  /// change of faults, before flows' paths are traced again.
  void update(const std::vector<Fault>& active_faults);
  /// Looks for the harm that no frame on a link shows: that of dead links and pause storms.
  void poll();

  std::vector<Entry> active_faults() const;
  /// The faults that traffic met, the ended ones first.
  std::vector<Entry> met() const;

 private:
  /// Frames that follow one another with no gap at some rate, and so had to wait for it.
  struct BusyPeriod {
    Time clears_at = long_ago;
    Bytes size{};
  };

  struct ActiveFault : Entry {
    std::array<FaultLedger::Counts, 2> crossed{};  // this and `busy_periods` are indexed by direction_of()
    std::array<BusyPeriod, 2> busy_periods{};
    // The next two members are only for a dead link.
    std::uint64_t earlier_drops = 0;  // the link's drops from before it went down
    std::optional<LinkSides> sides{};
  };

  void begin(Fault fault);
  void note_frame(WireId wire, const Packet& packet, const Damage& damage);
  void poll_dead_link(ActiveFault& active) const;
  bool holds_traffic_back(const ActiveFault& storm) const;
  std::uint64_t drops_while_down(WireId wire) const;
  void record_event(const Fault& fault, std::string_view verb) const;

  const Lab& lab_;
  Fabric& fabric_;
  const FlowLog& flows_;
  const ContentionLog& contention_;
  FaultLedger addresses_;
  std::multimap<LinkId, ActiveFault> active_;
  std::deque<Entry> ended_;
};

/// The name of the host or the link that has the fault.
std::string target_of(const Fault& fault, const Topology& topology);
/// The fault as weft fault would be given it, with its direction as seen from `wire`.
std::string setting_from(WireId wire, const Fault& fault);

}  // namespace weft::lab
