#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "lab/model/lab.hpp"
#include "lab/sim/records.hpp"
#include "pipeline/features/edge_uet/uet_report.hpp"
#include "qos/counters.hpp"

namespace weft::lab {

enum class Ending : std::uint8_t { done, duration, stuck, interrupted };

struct FlowResult {
  FlowState state = FlowState::waiting;
  std::string error;
  Bytes size;  // for a flow that was stopped or had no limit, this is what was delivered
  Bytes delivered;
  Time start{};
  Time end{};          // when the flow ended, or else when the run did
  Duration elapsed{};  // time that the flow had a message under way
  Duration ideal{};
  std::uint64_t retransmits = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t cnps = 0;  // CNPs that reached the sender

  bool gave_up() const { return state == FlowState::failed || state == FlowState::stuck; }
  Rate goodput() const { return elapsed > Duration{} ? delivered / elapsed : Rate{}; }

  /// How many times longer the flow took, or was on course to take, than it would have alone.
  double slowdown() const {
    const double share =
        size == delivered ? 1 : static_cast<double>(delivered.count + 1) / static_cast<double>(size.count);
    return static_cast<double>(elapsed.count()) /
           (share * static_cast<double>(std::max<std::int64_t>(1, ideal.count())));
  }
};

/// One direction of a link, with the queues that feed it.
struct WireResult {
  WireUse use;
  std::uint64_t pauses = 0;
  Duration paused{};
  Duration starved{};  // time that the wire waited for credits
  std::uint64_t marks = 0;
  std::uint64_t trims = 0;
  std::uint64_t watchdog_trips = 0;
  Bytes peak_queue;
  PerPriority<PriorityCounters> priorities{};  // only for a wire that leaves a switch
  NamedDrops drops;                            // drops on the wire, and in the port or host at its start

  Duration held() const { return std::max(paused, starved); }
};

struct JobResult {
  Time start{};
  std::optional<Time> end;  // empty until all the job's flows are done
  Bytes sent;               // payload bytes
  /// For each collective, the time from the last sender's entry to the last exit, as the mean of the rounds that ended.
  std::vector<std::optional<Duration>> times;
  std::vector<Duration> steps;  // the length of each step that ended
  Duration communicating{};     // the time in those steps after the last host had computed
  /// How much longer each host computed than the median host, over the steps that ended.
  std::map<NodeId, Duration> lateness;
};

struct Finding {
  std::string kind;
  std::string text;
  std::vector<std::string> links{};
  std::vector<FlowId> flows{};
  std::optional<Duration> cost{};  // time lost by the flow or job that was held up the longest
  bool is_fault = false;
  bool is_measured = false;  // the cost comes from a control run

  /// Whether the finding is about flows that could not go on.
  bool is_failure() const {
    return kind == "pfc_deadlock" || kind == "stuck_flows" || kind == "failed_flows" || kind == "no_path";
  }
};

/// What the faults of one kind on one link or host cost. A cost that is too small for a finding is given as zero.
struct FaultResult {
  WireId wire = 0;
  std::string kind;  // the fault's key in a lab's file
  Duration estimated_cost{};
  std::optional<Duration> measured_cost{};
};

struct Verification {
  Bytes checked;
  std::uint64_t wrong_packets = 0;  // packets with a bad ICRC or payload
  std::uint64_t vectors = 0;        // vectors that hosts ended collectives with
  std::uint64_t wrong_vectors = 0;
  std::uint64_t repeated_packets = 0;  // packets whose payload had been placed already
  std::uint64_t short_flows = 0;       // flows that were done before all their bytes had been placed

  std::uint64_t errors() const { return wrong_packets + wrong_vectors + repeated_packets + short_flows; }
};

/// What a fabric holds when it should hold nothing.
struct Leftovers {
  std::int64_t packet_buffers = 0;
  Bytes charged{};  // bytes charged to switches' buffers
  Bytes queued{};
  std::uint64_t stopped_queues = 0;  // queues that are paused, pausing, or without credit

  bool operator==(const Leftovers&) const = default;
};

struct Audit {
  std::uint64_t frames_between_hosts = 0;
  std::uint64_t foreign_frames = 0;    // frames that came from another tenant, or passed between limited members
  std::optional<Leftovers> leftovers;  // counted only if every flow ended
};

struct Result {
  Ending ending = Ending::done;
  Time start{};  // when the first flow started
  Time end{};
  Time ideal{};
  std::vector<JobResult> jobs;
  std::vector<FlowResult> flows;
  std::vector<WireResult> wires;
  std::vector<Finding> findings;
  std::vector<FaultResult> faults;
  std::vector<Convergence> convergence;  // empty without BGP or a subnet manager
  NamedDrops drops;
  std::uint64_t pauses = 0;
  std::uint64_t pauses_between_switches = 0;
  Duration starved{};  // time that wires waited for credits, summed over all wires
  std::uint64_t marks = 0;
  std::uint64_t cnps = 0;
  std::uint64_t retransmits = 0;
  std::uint64_t trims = 0;
  edge::TransportCounters edge;  // summed over all switches, except the peak, which is the highest
  std::uint64_t packet_hops = 0;
  Verification verification;
  std::optional<Audit> audit;

  std::size_t count(FlowState state) const {
    return static_cast<std::size_t>(std::ranges::count(flows, state, &FlowResult::state));
  }
  bool failed() const { return count(FlowState::failed) + count(FlowState::stuck) + verification.errors() > 0; }
};

}  // namespace weft::lab
