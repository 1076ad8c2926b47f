#include "lab/sim/traffic.hpp"

#include <algorithm>
#include <numeric>

#include "lab/sim/fabric.hpp"
#include "lab/sim/vector_memory.hpp"

namespace weft::lab {

Traffic::Traffic(const Lab& lab, VectorMemory& memory, FlowListener& listener)
    : lab_{lab},
      memory_{memory},
      listener_{listener},
      transport_{(lab.transport == Transport::uet ? make_uet_transport : make_roce_transport)(lab, memory, *this)},
      gates_{lab, *this},
      flows_(lab.flows.size()),
      transfers_(lab.schedule.transfers.size()),
      by_start_(lab.flows.size()) {
  if (!lab.trees.empty()) transport_ = add_reduction(std::move(transport_), lab, memory, *this);
  std::iota(by_start_.begin(), by_start_.end(), 0);
  std::ranges::stable_sort(by_start_, {}, [&](FlowId flow) { return lab.flows[flow].start; });
}

void Traffic::attach(Fabric& fabric) {
  fabric_ = &fabric;
  gates_.start(fabric);
}

void Traffic::start_due() {
  while (next_start() <= fabric_->now()) open(by_start_[opened_++]);
}

/// A connection touches both its hosts, so it is made between their turns, even if its first message comes much later.
void Traffic::open(FlowId id) {
  const Flow& flow = lab_.flows[id];
  const FlowHeaders headers = transport_->open(id, fabric_->now());
  if (flow.transfers > 0) {
    unstarted_.emplace(id, headers);
    return;
  }
  start(id, headers, fabric_->now());
  post(id, id, {}, std::min(flow.message, flow.size.value_or(flow.message)), fabric_->now());
  fabric_->engine().wake(lab_.topology.uplink_of(flow.operation == roce::Operation::read ? flow.to : flow.from));
}

void Traffic::start(FlowId id, const FlowHeaders& headers, Time now) {
  flows_[id].state = FlowState::running;
  flows_[id].start = now;
  listener_.on_flow_start(id, headers);
}

void Traffic::on_released(TransferId id, Time now) {
  const Transfer& transfer = lab_.schedule.transfers[id];
  if (const auto first = unstarted_.extract(transfer.flow)) start(transfer.flow, first.mapped(), now);
  if (flows_[transfer.flow].state != FlowState::running) return;
  const Bytes longest = lab_.flows[transfer.flow].message;
  const auto count = static_cast<std::uint16_t>(std::max<std::int64_t>(transfer.size.count - 1, 0) / longest.count + 1);
  transfers_[id] = {count, count};
  for (std::int64_t index = 0; index < count; ++index) {
    post(transfer.flow, key_of(id), index * longest, std::min(longest, transfer.size - index * longest), now);
  }
  // The engine serves a NIC after each of its own events, but this event may be another NIC's.
  const NicId sender = lab_.flows[transfer.flow].from;
  if (lab_.topology.nic_count(sender.host) > 1) fabric_->engine().wake(lab_.topology.uplink_of(sender));
}

void Traffic::on_round_ended(RoundId round, NodeId host) { memory_.check(round, host); }

void Traffic::on_message_done(FlowId id, std::uint32_t key, Time now) {
  Progress& progress = flows_[id];
  const Flow& flow = lab_.flows[id];
  if (--progress.unfinished_messages == 0) {
    progress.busy_before = progress.busy_by(now);
    progress.busy_since = never;
  }
  if (flow.transfers == 0) {
    if (progress.unfinished_messages == 0 && !post_next(id, now)) end(id, {}, now);
  } else if (--transfers_[transfer_of(key)].unacknowledged == 0) {
    gates_.fire(lab_.schedule.transfers[transfer_of(key)].sent, flow.from.host, now);
    if (++progress.transfers_done == flow.transfers) end(id, {}, now);
  }
}

void Traffic::on_message_arrived(std::uint32_t key, Time now) {
  const Transfer& transfer = lab_.schedule.transfers[transfer_of(key)];
  if (--transfers_[transfer_of(key)].on_their_way == 0)
    gates_.fire(transfer.received, lab_.flows[transfer.flow].to.host, now);
}

bool Traffic::post_next(FlowId id, Time now) {
  const Flow& flow = lab_.flows[id];
  const Bytes left = flow.size ? *flow.size - flows_[id].posted : flow.message;
  if (flow.transfers > 0 || flows_[id].state != FlowState::running || now >= flow.stop || left == Bytes{}) return false;
  post(id, id, flows_[id].posted, std::min(left, flow.message), now);
  return true;
}

void Traffic::post(FlowId id, std::uint32_t key, Bytes offset, Bytes size, Time now) {
  Progress& progress = flows_[id];
  progress.posted += size;
  if (progress.unfinished_messages++ == 0) progress.busy_since = now;
  transport_->post(id, {static_cast<std::uint64_t>(offset.count), static_cast<std::uint32_t>(size.count), key}, now);
}

void Traffic::end(FlowId id, const std::string& error, Time now) {
  Progress& progress = flows_[id];
  if (progress.state != FlowState::running) return;
  progress.state = error.empty() ? FlowState::done : FlowState::failed;
  progress.error = error;
  progress.end = now;
  if (progress.state == FlowState::done) memory_.check_flow(id, progress.posted);
  transport_->close(id, now);
  listener_.on_flow_end(id);
  if (++ended_ == flows_.size()) fabric_->engine().set_halted(true);
}

}  // namespace weft::lab
