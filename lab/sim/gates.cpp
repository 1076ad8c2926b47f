#include "lab/sim/gates.hpp"

#include "lab/sim/fabric.hpp"

namespace weft::lab {

Gates::Gates(const Lab& lab, Listener& listener)
    : lab_{lab},
      listener_{listener},
      firings_(lab.schedule.gates.size()),
      opened_at_(lab.schedule.gates.size(), never) {}

void Gates::start(Fabric& fabric) {
  fabric_ = &fabric;
  for (GateId id = 0; id < firings_.size(); ++id) {
    const Gate& gate = lab_.schedule.gates[id];
    if (gate.needs == 0) open_later(id, Time{gate.delay});
  }
}

void Gates::fire(GateId gate, NodeId at, Time now) {
  if (gate == no_id) return;
  count_firing(gate, at, now);
  open_ready(at, now);
}

void Gates::count_firing(GateId id, NodeId at, Time now) {
  const Gate& gate = lab_.schedule.gates[id];
  const std::uint32_t firings = ++firings_[id];
  if (gate.one_at_a_time) {
    if (firings <= gate.transfers.size()) release(gate.transfers[firings - 1], at, now);
  } else if (firings == gate.needs && gate.delay > Duration{}) {
    open_later(id, now + gate.delay);
  } else if (firings == gate.needs) {
    ready_.push_back(id);
  }
}

void Gates::open_later(GateId id, Time time) {
  const NodeId host = lab_.schedule.gates[id].host;
  ++delayed_;
  fabric_->engine().set_alarm(host, time, [this, id, host] {
    --delayed_;
    ready_.push_back(id);
    open_ready(host, fabric_->now());
  });
}

void Gates::open_ready(NodeId at, Time now) {
  while (!ready_.empty()) {
    const GateId id = ready_.front();
    ready_.pop_front();
    const Gate& gate = lab_.schedule.gates[id];
    opened_at_[id] = now;
    last_opening_ = std::max(last_opening_, now);
    if (gate.ends != no_id) listener_.on_round_ended(gate.ends, gate.host);
    for (const TransferId transfer : gate.transfers) release(transfer, at, now);
    for (const GateId next : gate.then) count_firing(next, at, now);
  }
}

/// A sender on another host hears of the release a nanosecond later, which is as soon as its turn can come.
void Gates::release(TransferId transfer, NodeId at, Time now) {
  const NodeId sender = lab_.flows[lab_.schedule.transfers[transfer].flow].from.host;
  if (sender == at) return listener_.on_released(transfer, now);
  fabric_->engine().set_alarm(sender, now + Duration{1},
                              [this, transfer] { listener_.on_released(transfer, fabric_->now()); });
}

}  // namespace weft::lab
