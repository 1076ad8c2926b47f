#include "lab/model/ideal/chain.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <queue>

#include "lab/model/ideal/path_bounds.hpp"
#include "lab/workload/reduction_trees.hpp"

namespace weft::lab {
namespace {

/// The transfers that one gate waits for, on one direction of its host's links together. They are added in the order in
/// which they are posted, and no other order ends sooner.
struct LinkQueue {
  double free_at = 0;
  double after = std::numeric_limits<double>::infinity();  // the shortest time from the link to the gate

  void add(double posted, double sending, double then) {
    // The clock may round the end of each transfer down, by less than a nanosecond.
    free_at = std::max(free_at, posted) + std::max(0.0, sending - 1);
    after = std::min(after, then);
  }
  double end() const { return free_at > 0 ? free_at + after : 0; }
};

/// Runs a schedule in an idle fabric. No firing here is later than in a real run, so neither is the n-th firing of a
/// gate, nor its opening.
class Chain {
 public:
  Chain(const Lab& lab, const std::function<Trip(const Transfer&)>& trip_of)
      : lab_{lab}, schedule_{lab.schedule}, trip_of_{trip_of}, waits_(schedule_.gates.size()) {
    for (const Flow& flow : lab.flows) {
      const auto start = static_cast<double>(flow.start.time_since_epoch().count());
      lifetimes_.push_back({start, start});
    }
    started_.resize(lab.flows.size());
    for (const Transfer& transfer : schedule_.transfers) {
      for (const GateId gate : {transfer.sent, transfer.received}) {
        if (gate != no_id) ++waits_[gate].max_firings;
      }
    }
    for (const Gate& gate : schedule_.gates) {
      for (const GateId next : gate.then) ++waits_[next].max_firings;
    }
  }

  std::vector<Lifetime> run() {
    for (GateId id = 0; id < waits_.size(); ++id) {
      if (schedule_.gates[id].needs == 0) open_after(id, 0);
    }
    while (!events_.empty()) {
      const Event event = events_.top();
      events_.pop();
      if (event.opens) {
        open(event.gate, event.time);
      } else {
        count_firing(event.gate, event.time);
      }
    }
    return std::move(lifetimes_);
  }

 private:
  struct Event {
    double time = 0;
    GateId gate = 0;
    bool opens = false;  // false when the event only fires the gate

    bool operator>(const Event& other) const { return time > other.time; }
  };

  struct Wait {
    std::uint32_t firings = 0;
    std::uint32_t max_firings = 0;
    LinkQueue sending;
    LinkQueue receiving;
  };

  /// One round of an in-network reduction.
  struct Reduction {
    std::vector<TransferId> posted;
    double at_root = 0;
  };

  void fire(GateId gate, double time) {
    if (gate != no_id) events_.push({time, gate, false});
  }

  void open_after(GateId id, double time) {
    events_.push({time + static_cast<double>(schedule_.gates[id].delay.count()), id, true});
  }

  void count_firing(GateId id, double now) {
    const Gate& gate = schedule_.gates[id];
    Wait& wait = waits_[id];
    ++wait.firings;
    if (gate.one_at_a_time) {
      if (wait.firings <= gate.transfers.size()) post(gate.transfers[wait.firings - 1], now);
    } else if (wait.firings == gate.needs) {
      const bool needs_all = gate.needs == wait.max_firings;
      open_after(id, needs_all ? std::max({now, wait.sending.end(), wait.receiving.end()}) : now);
    }
  }

  void open(GateId id, double now) {
    const Gate& gate = schedule_.gates[id];
    for (const TransferId transfer : gate.transfers) post(transfer, now);
    for (const GateId next : gate.then) count_firing(next, now);
  }

  void post(TransferId id, double now) {
    const Transfer& transfer = schedule_.transfers[id];
    const Flow& flow = lab_.flows[transfer.flow];
    if (!started_[transfer.flow]) lifetimes_[transfer.flow].start = now;
    started_[transfer.flow] = true;
    const Trip trip = trip_of_(transfer);
    if (flow.tree) return reduce(id, trip, now);
    const auto enqueue = [&](GateId gate, NodeId host, LinkQueue Wait::* direction, double then) {
      if (gate == no_id || schedule_.gates[gate].host != host) return;
      (waits_[gate].*direction).add(now, trip.bytes * byte_time(lab_.topology.total_speed_of(host)), then);
    };
    enqueue(transfer.sent, flow.from.host, &Wait::sending, trip.flight + trip.done - trip.arrived);
    enqueue(transfer.received, flow.to.host, &Wait::receiving, trip.flight);
    fire(transfer.received, now + std::max(0.0, trip.arrived));
    finish(transfer, now + std::max(0.0, trip.done));
  }

  void finish(const Transfer& transfer, double time) {
    lifetimes_[transfer.flow].end = std::max(lifetimes_[transfer.flow].end, time);
    fire(transfer.sent, time);
  }

  /// No host has its result until every host's vector has climbed to the root, and the sum has come down again.
  void reduce(TransferId id, const Trip& trip, double now) {
    const auto climb = [&](const Flow& flow) {
      double delay = 0;
      for (const WireId wire : path_to_root(lab_.topology, lab_.trees[*flow.tree], flow.from))
        delay += delay_of(lab_.topology.wires()[wire]) - 1;
      return delay;
    };
    const Transfer& transfer = schedule_.transfers[id];
    const Flow& flow = lab_.flows[transfer.flow];
    Reduction& reduction = reductions_[transfer.round];
    reduction.posted.push_back(id);
    reduction.at_root =
        std::max(reduction.at_root, now + trip.bytes * byte_time(lab_.topology.speed_of(flow.from)) + climb(flow));
    if (reduction.posted.size() < lab_.trees[*flow.tree].members.size()) return;
    for (const TransferId member : reduction.posted) {
      const Transfer& part = schedule_.transfers[member];
      finish(part, std::max(now, reduction.at_root + climb(lab_.flows[part.flow])));
    }
    reductions_.erase(transfer.round);
  }

  const Lab& lab_;
  const Schedule& schedule_;
  const std::function<Trip(const Transfer&)>& trip_of_;
  std::vector<Wait> waits_;  // by gate
  std::vector<Lifetime> lifetimes_;
  std::vector<bool> started_;  // by flow
  std::map<RoundId, Reduction> reductions_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
};

}  // namespace

std::vector<Lifetime> earliest_lifetimes(const Lab& lab, const std::function<Trip(const Transfer&)>& trip_of) {
  return Chain{lab, trip_of}.run();
}

}  // namespace weft::lab
