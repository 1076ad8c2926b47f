#include "lab/sim/traffic.hpp"

#include <algorithm>
#include <numeric>

#include "lab/sim/fabric.hpp"

namespace weft::lab {

roce::Path path_between(const Lab& lab, NodeId from, NodeId to, std::uint16_t source_port) {
  const WireId uplink = lab.topology.uplink_of(from);
  return {.source_mac = Addressing::mac_of(uplink),
          .destination_mac = Addressing::mac_of(lab.tenant_of[from] ? lab.topology.uplink_of(to) : reverse_of(uplink)),
          .source = lab.addressing.address_of(uplink),
          .destination = lab.addressing.address_of(lab.topology.uplink_of(to)),
          .source_port = source_port,
          .traffic_class = lab.hosts[from]->traffic_class};
}

Traffic::Traffic(const Lab& lab, roce::Memory& memory, FlowListener& listener)
    : lab_{lab},
      listener_{listener},
      carrier_{(lab.transport == Transport::uet ? make_uet_carrier : make_roce_carrier)(lab, memory, *this)},
      flows_(lab.flows.size()),
      by_start_(lab.flows.size()) {
  std::iota(by_start_.begin(), by_start_.end(), 0);
  std::ranges::stable_sort(by_start_, {}, [&](FlowId flow) { return lab.flows[flow].start; });
}

void Traffic::start_due() {
  while (next_start() <= fabric_->now()) start(by_start_[started_++]);
}

void Traffic::start(FlowId id) {
  const Flow& flow = lab_.flows[id];
  flows_[id].state = FlowState::running;
  listener_.on_flow_start(id, carrier_->open(id, fabric_->now()));
  post(id, std::min(flow.message, flow.size.value_or(flow.message)), fabric_->now());
  fabric_->wake_host(flow.operation == roce::Operation::read ? flow.to : flow.from);
}

void Traffic::on_message_done(FlowId id, Time now) {
  if (--flows_[id].unfinished_messages == 0 && !post_next(id, now)) end(id, {}, now);
}

bool Traffic::post_next(FlowId id, Time now) {
  const Flow& flow = lab_.flows[id];
  const Bytes left = flow.size ? *flow.size - flows_[id].posted : flow.message;
  if (flows_[id].state != FlowState::running || now >= flow.stop || left == Bytes{}) return false;
  post(id, std::min(left, flow.message), now);
  return true;
}

void Traffic::post(FlowId id, Bytes size, Time now) {
  Progress& progress = flows_[id];
  const roce::Extent extent{static_cast<std::uint64_t>(progress.posted.count), static_cast<std::uint32_t>(size.count),
                            id};
  progress.posted += size;
  ++progress.unfinished_messages;
  carrier_->post(id, extent, now);
}

void Traffic::end(FlowId id, const std::string& error, Time now) {
  Progress& progress = flows_[id];
  if (progress.state != FlowState::running) return;
  progress.state = error.empty() ? FlowState::done : FlowState::failed;
  progress.error = error;
  progress.end = now;
  carrier_->close(id, now);
  listener_.on_flow_end(id);
  if (++ended_ == flows_.size()) fabric_->halt();
}

}  // namespace weft::lab
