#include "lab/sim/traffic.hpp"

#include <algorithm>
#include <numeric>

#include "lab/sim/fabric.hpp"
#include "lab/sim/host.hpp"

namespace weft::lab {

Traffic::Traffic(const Lab& lab, FlowListener& listener)
    : lab_{lab}, listener_{listener}, flows_(lab.flows.size()), by_start_(lab.flows.size()) {
  for (NodeId host = 0; host < lab.topology.host_count(); ++host) endpoints_.emplace_back(*this);
  std::iota(by_start_.begin(), by_start_.end(), 0);
  std::ranges::stable_sort(by_start_, {}, [&](FlowId flow) { return lab.flows[flow].start; });
}

void Traffic::Endpoint::add(nic::QpNumber qp, FlowId flow) {
  flow_of_.resize(std::max<std::size_t>(flow_of_.size(), qp + 1));
  flow_of_[qp] = flow;
}

void Traffic::Endpoint::on_completion(nic::QpNumber qp, const roce::Completion& completion, Time now) {
  const FlowId flow = flow_of_[qp];
  // An error is told to on_error() as well.
  if (completion.status != roce::Status::success) return;
  if (completion.operation == roce::Operation::receive) return traffic_.post_receive(flow, now);
  if (--traffic_.flows_[flow].unfinished_messages > 0 || traffic_.post_next(flow, now)) return;
  traffic_.end(flow, roce::Status::success, now);
}

void Traffic::start_due() {
  while (next_start() <= fabric_->now()) start(by_start_[started_++]);
}

nic::QpNumber Traffic::create_queue_pair(NodeId host, FlowId id) {
  const HostProfile& profile = *lab_.hosts[host];
  const std::uint32_t mtu = lab_.mtu_of(lab_.flows[id]);
  nic::Reliability& reliability = by_mtu_.try_emplace({&profile, mtu}, profile.reliability).first->second;
  reliability.mtu = mtu;
  const nic::QpNumber qp = fabric_->host(host).nic().create_reliable(reliability);
  endpoints_[host].add(qp, id);
  return qp;
}

roce::Path Traffic::path_between(NodeId from, NodeId to, std::uint16_t source_port) const {
  const WireId uplink = lab_.topology.uplink_of(from);
  return {.source_mac = Addressing::mac_of(uplink),
          .destination_mac = Addressing::mac_of(reverse_of(uplink)),
          .source = lab_.addressing.address_of(uplink),
          .destination = lab_.addressing.address_of(lab_.topology.uplink_of(to)),
          .source_port = source_port,
          .traffic_class = lab_.hosts[from]->traffic_class};
}

void Traffic::start(FlowId id) {
  const Flow& flow = lab_.flows[id];
  Progress& progress = flows_[id];
  progress.state = FlowState::running;
  progress.sender_qp = create_queue_pair(flow.from, id);
  progress.receiver_qp = create_queue_pair(flow.to, id);

  Random random{mix(hash_text("psn", lab_.seed), id)};
  const roce::Psn outward{static_cast<std::uint32_t>(random.next())};
  const roce::Psn homeward{static_cast<std::uint32_t>(random.next())};
  const std::uint16_t port = roce::source_port_for(progress.sender_qp, progress.receiver_qp);
  const roce::Path path = path_between(flow.from, flow.to, port);
  fabric_->host(flow.from).nic().connect(
      progress.sender_qp, {path, progress.receiver_qp, outward, homeward, lab_.priority_of(flow.from), flow.rate});
  fabric_->host(flow.to).nic().connect(
      progress.receiver_qp,
      {path_between(flow.to, flow.from, port), progress.sender_qp, homeward, outward, lab_.priority_of(flow.to), {}});
  listener_.on_flow_start(id, path);
  if (flow.operation == roce::Operation::send) post_receive(id, fabric_->now());
  post(id, std::min(flow.message, flow.size.value_or(flow.message)), fabric_->now());
  fabric_->wake_host(flow.operation == roce::Operation::read ? flow.to : flow.from);
}

bool Traffic::post_next(FlowId id, Time now) {
  const Flow& flow = lab_.flows[id];
  const Bytes left = flow.size ? *flow.size - flows_[id].posted : flow.message;
  if (flows_[id].state != FlowState::running || now >= flow.stop || left == Bytes{}) return false;
  post(id, std::min(left, flow.message), now);
  return true;
}

void Traffic::post(FlowId id, Bytes size, Time now) {
  const Flow& flow = lab_.flows[id];
  Progress& progress = flows_[id];
  const roce::Extent extent{static_cast<std::uint64_t>(progress.posted.count), static_cast<std::uint32_t>(size.count),
                            id};
  progress.posted += size;
  ++progress.unfinished_messages;
  roce::SendRequest request{
      .operation = flow.operation, .local = {extent}, .remote_address = extent.address, .remote_key = id};
  const bool is_read = flow.operation == roce::Operation::read;
  fabric_->host(is_read ? flow.to : flow.from)
      .nic()
      .post_send(is_read ? progress.receiver_qp : progress.sender_qp, std::move(request), now);
}

/// Messages arrive one after another, so one buffer at a time is enough.
void Traffic::post_receive(FlowId id, Time now) {
  const Flow& flow = lab_.flows[id];
  const roce::Extent extent{receiver_counters(id).bytes_received, static_cast<std::uint32_t>(flow.message.count), id};
  fabric_->host(flow.to).nic().post_receive(flows_[id].receiver_qp, {.local = {extent}}, now);
}

void Traffic::end(FlowId id, roce::Status status, Time now) {
  Progress& progress = flows_[id];
  if (progress.state != FlowState::running) return;
  progress.state = status == roce::Status::success ? FlowState::done : FlowState::failed;
  progress.error = status;
  progress.end = now;
  listener_.on_flow_end(id);
  if (++ended_ == flows_.size()) fabric_->halt();
}

nic::QpCounters Traffic::sender_counters(FlowId flow) const {
  if (flows_[flow].state == FlowState::waiting) return {};
  return fabric_->host(lab_.flows[flow].from).nic().counters(flows_[flow].sender_qp);
}

nic::QpCounters Traffic::receiver_counters(FlowId flow) const {
  if (flows_[flow].state == FlowState::waiting) return {};
  return fabric_->host(lab_.flows[flow].to).nic().counters(flows_[flow].receiver_qp);
}

Bytes Traffic::delivered(FlowId flow) const {
  const bool is_read = lab_.flows[flow].operation == roce::Operation::read;
  return {static_cast<std::int64_t>((is_read ? receiver_counters(flow) : sender_counters(flow)).bytes_acknowledged)};
}

}  // namespace weft::lab
