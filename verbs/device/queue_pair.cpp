#include "verbs/device/queue_pair.hpp"

#include "verbs/device/device.hpp"
#include "verbs/device/work_requests.hpp"

namespace weft::verbs {
namespace {

CompletionQueue* queue_of(ibv_cq* queue) {
  require(queue != nullptr);
  return &CompletionQueue::of(queue);
}

}  // namespace

QueuePair::QueuePair(Domain& domain, const ibv_qp_init_attr_ex& wanted)
    : ibv_qp_ex{},
      device_{Context::of(domain.context).device},
      uses_{Use{&domain}, Use{queue_of(wanted.send_cq)}, Use{queue_of(wanted.recv_cq)},
            Use{static_cast<SharedQueue*>(wanted.srq)}},
      limits_{limits_for(wanted)},
      memory_{qp_base, attributes_, device_.windows()},
      reporter_{device_},
      sends_{device_, qp_base, attributes_, memory_, reporter_, wanted.sq_sig_all != 0} {
  qp_base.context = domain.context;
  qp_base.qp_context = wanted.qp_context;
  qp_base.pd = &domain;
  qp_base.send_cq = wanted.send_cq;
  qp_base.recv_cq = wanted.recv_cq;
  qp_base.srq = wanted.srq;
  qp_base.qp_type = wanted.qp_type;
  qp_base.qp_num = device_.queue_pairs().add(*this);
  reset();
}

QueuePair::~QueuePair() {
  drop_work();
  device_.queue_pairs().remove(number());
  Context::of(qp_base.context).withdraw_events(*this);
}

void QueuePair::drop_work() {
  attributes_.qp_state = IBV_QPS_UNKNOWN;
  report();
  device_.nic().destroy(number());
  for (ibv_cq* queue : {qp_base.send_cq, qp_base.recv_cq}) CompletionQueue::of(queue).purge(number());
}

void QueuePair::reset() {
  const PortSettings& port = device_.settings();
  reliability_ = port.reliability;
  reliability_.acknowledged = qp_base.qp_type == IBV_QPT_RC;
  attributes_ = {};
  reporter_.restart(qp_base);
  attributes_.cap = limits_;
  attributes_.path_mtu = mtu_code_for(reliability_.mtu);
  sends_.clear();
  receives_outstanding_ = 0;
  has_had_packet_ = first_arrival_ = failure_reported_ = false;
  if (is_connected_type()) {
    device_.nic().create_reliable(reliability_, number(), &memory_);
  } else {
    device_.nic().create_datagram(0, reliability_, port.by_dscp[port.traffic_class.dscp()], number(), &memory_);
  }
}

void QueuePair::modify(const ibv_qp_attr& wanted, int mask, MacAddress next_hop) {
  const ibv_qp_state from = attributes_.qp_state;
  const ibv_qp_state to = (mask & IBV_QP_STATE) != 0 ? wanted.qp_state : from;
  check_transition(from, to, mask, qp_base.qp_type);
  check_values(wanted, mask, from, device_);
  copy_values(wanted, mask, attributes_);
  apply_to_reliability(attributes_, device_.settings().dilation, reliability_);
  if (to == IBV_QPS_RESET) {
    drop_work();
    reset();
  }
  if (to == IBV_QPS_ERR) fail();
  if (to == IBV_QPS_RTR && is_connected_type()) connect(next_hop);
  if ((mask & IBV_QP_SQ_PSN) != 0) device_.nic().send_from(number(), roce::Psn{wanted.sq_psn});
  if ((mask & IBV_QP_QKEY) != 0) device_.nic().set_queue_key(number(), wanted.qkey);
  attributes_.qp_state = attributes_.cur_qp_state = qp_base.state = to;
}

void QueuePair::connect(MacAddress next_hop) {
  roce::Path path = device_.addresses().path_for(attributes_.ah_attr, next_hop);
  if (path.source_port == 0) path.source_port = roce::source_port_for(number(), attributes_.dest_qp_num);
  const Priority priority = device_.settings().by_dscp[path.traffic_class.dscp()];
  reporter_.on_connected(path, attributes_.dest_qp_num, priority);
  device_.nic().connect(number(), {.path = path,
                                   .remote_qp = attributes_.dest_qp_num,
                                   .first_expected = roce::Psn{attributes_.rq_psn},
                                   .priority = priority});
}

void QueuePair::fail() { device_.nic().fail(number(), device_.now()); }

void QueuePair::on_error(roce::Status cause) {
  attributes_.qp_state = attributes_.cur_qp_state = IBV_QPS_ERR;
  reporter_.on_failure(cause);
  // A peer's invalid request has no completion on this side, so an asynchronous event reports it.
  if (cause != roce::Status::flushed && !failure_reported_) {
    raise(cause == roce::Status::remote_access_error ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
  }
  if (qp_base.srq != nullptr) raise(IBV_EVENT_QP_LAST_WQE_REACHED);
}

void QueuePair::raise(ibv_event_type type) { Context::of(qp_base.context).raise(type, {.qp = &qp_base}, this); }

void QueuePair::post_receive(const ibv_recv_wr& request) {
  require(attributes_.qp_state != IBV_QPS_RESET && qp_base.srq == nullptr);
  require(receives_outstanding_ < limits_.max_recv_wr, ENOMEM);
  roce::ReceiveRequest work = receive_request_of(request, limits_.max_recv_sge);
  ++receives_outstanding_;
  device_.nic().post_receive(number(), std::move(work), device_.now());
}

bool QueuePair::admits_packet(Family family) {
  last_arrival_ = family;
  if (attributes_.qp_state < IBV_QPS_RTR) return false;
  if (std::exchange(has_had_packet_, true) || !is_connected_type()) return true;
  first_arrival_ = true;
  if (attributes_.qp_state == IBV_QPS_RTR) raise(IBV_EVENT_COMM_EST);
  return true;
}

void QueuePair::on_completion(const roce::Completion& completion, Time now) {
  CompletionQueue::Entry entry{.time = now};
  ibv_wc& work = entry.completion = work_completion_of(completion, number());
  failure_reported_ |= completion.status != roce::Status::success && completion.status != roce::Status::flushed;
  if (completion.operation < roce::Operation::receive) return sends_.on_completion(entry);

  if (qp_base.srq == nullptr) --receives_outstanding_;
  work.src_qp = is_connected_type() ? attributes_.dest_qp_num : completion.source_qp;
  if (!is_connected_type()) {
    work.wc_flags |= IBV_WC_GRH;
    // RoCE has no service level. mlx5 gives the packet's type in its place, which UCX 1.13 relies on.
    work.sl = last_arrival_ == Family::ipv4 ? 2 : 1;
  }
  CompletionQueue::of(qp_base.recv_cq).add(entry, completion.solicited);
}

}  // namespace weft::verbs
