// A queue pair's life: its making, its states (InfiniBand volume 1, §10.3.1) and its end.

#include "transport/cm/message.hpp"
#include "verbs/device/device.hpp"
#include "verbs/device/queue_pair.hpp"

namespace weft::verbs {
namespace {

using namespace std::chrono_literals;

struct Attributes {
  int required;
  int optional;
};

struct Transition {
  ibv_qp_state from;
  ibv_qp_state to;
  Attributes reliable;
  Attributes unreliable;
  Attributes datagram;
};

constexpr int placing = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr int connecting = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr int while_sending = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE;

// Table 91, as Linux has it.
constexpr std::array<Transition, 5> transitions{{
    {IBV_QPS_RESET,
     IBV_QPS_INIT,
     {placing | IBV_QP_ACCESS_FLAGS, 0},
     {placing | IBV_QP_ACCESS_FLAGS, 0},
     {placing | IBV_QP_QKEY, 0}},
    {IBV_QPS_INIT,
     IBV_QPS_INIT,
     {0, placing | IBV_QP_ACCESS_FLAGS},
     {0, placing | IBV_QP_ACCESS_FLAGS},
     {0, placing | IBV_QP_QKEY}},
    {IBV_QPS_INIT,
     IBV_QPS_RTR,
     {connecting | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
     {connecting, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
     {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY}},
    {IBV_QPS_RTR,
     IBV_QPS_RTS,
     {IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
      while_sending | IBV_QP_MIN_RNR_TIMER},
     {IBV_QP_SQ_PSN, while_sending},
     {IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY}},
    {IBV_QPS_RTS,
     IBV_QPS_RTS,
     {0, while_sending | IBV_QP_MIN_RNR_TIMER},
     {0, while_sending},
     {0, IBV_QP_CUR_STATE | IBV_QP_QKEY}},
}};

void check_transition(ibv_qp_state from, ibv_qp_state to, int mask, ibv_qp_type type) {
  require(to != IBV_QPS_SQD && (mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT | IBV_QP_CAP)) == 0, EOPNOTSUPP);
  Attributes allowed{0, IBV_QP_CUR_STATE};
  if (to != IBV_QPS_RESET && (to != IBV_QPS_ERR || from == IBV_QPS_RESET)) {
    const auto* found =
        std::ranges::find_if(transitions, [&](const Transition& each) { return each.from == from && each.to == to; });
    require(found != transitions.end());
    allowed = type == IBV_QPT_RC ? found->reliable : type == IBV_QPT_UC ? found->unreliable : found->datagram;
  }
  require((mask & allowed.required) == allowed.required);
  require((mask & ~(allowed.required | allowed.optional | IBV_QP_STATE)) == 0);
}

/// In the link's time. On the wall, a card may take four times what it was asked (§9.7.6.1.3), and a dilated lab takes
/// no more. Below the floor, a thread that waits for a core would pass for a loss.
Duration ack_timeout(std::uint8_t code, std::int64_t dilation) {
  if (code == 0) return {};
  return std::max<Duration>(cm::timeout_of(code), 16ms) * std::min<std::int64_t>(dilation, 4) / dilation;
}

ibv_qp_cap limits_for(const ibv_qp_init_attr_ex& wanted) {
  ibv_qp_cap limits = wanted.cap;
  if (wanted.srq != nullptr) limits.max_recv_wr = limits.max_recv_sge = 0;
  require(limits.max_send_wr <= max_requests && limits.max_recv_wr <= max_requests);
  require(limits.max_send_sge <= max_extents && limits.max_recv_sge <= max_extents);
  require(limits.max_inline_data <= max_inline);
  // Cards round these up, and some programs count on it.
  limits.max_send_wr = std::bit_ceil(limits.max_send_wr);
  limits.max_send_sge = std::max(limits.max_send_sge, 1U);
  limits.max_inline_data = std::max(limits.max_inline_data, 64U);
  if (wanted.srq != nullptr) return limits;
  limits.max_recv_wr = std::bit_ceil(limits.max_recv_wr);
  limits.max_recv_sge = std::max(limits.max_recv_sge, 1U);
  return limits;
}

QpState state_to_report(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_RESET: return QpState::reset;
    case IBV_QPS_INIT: return QpState::init;
    case IBV_QPS_RTR: return QpState::rtr;
    case IBV_QPS_RTS: return QpState::rts;
    case IBV_QPS_ERR: return QpState::error;
    default: return QpState::destroyed;
  }
}

roce::Service service_of(ibv_qp_type type) {
  if (type == IBV_QPT_UD) return roce::Service::ud;
  return type == IBV_QPT_UC ? roce::Service::uc : roce::Service::rc;
}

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
      signals_all_{wanted.sq_sig_all != 0},
      memory_{qp_base, attributes_, device_.windows()} {
  qp_base.context = domain.context;
  qp_base.qp_context = wanted.qp_context;
  qp_base.pd = &domain;
  qp_base.send_cq = wanted.send_cq;
  qp_base.recv_cq = wanted.recv_cq;
  qp_base.srq = wanted.srq;
  qp_base.qp_type = wanted.qp_type;
  qp_base.qp_num = device_.enrol(*this);
  start_afresh();
}

QueuePair::~QueuePair() {
  drop_work();
  device_.dismiss(number());
  Context::of(qp_base.context).withdraw_events(*this);
}

void QueuePair::drop_work() {
  attributes_.qp_state = IBV_QPS_UNKNOWN;
  report();
  device_.nic().destroy(number());
  for (ibv_cq* queue : {qp_base.send_cq, qp_base.recv_cq}) CompletionQueue::of(queue).purge(number());
}

void QueuePair::report() {
  const Time now = device_.now();
  const QpState state = state_to_report(attributes_.qp_state);
  const Rate rate = device_.nic().rate(number(), now);
  const nic::QpCounters& counters = device_.nic().counters(number());
  const bool is_unchanged = state == report_.state && rate == report_.rate && counters == report_.counters;
  if (is_unchanged && signalled_.empty() && !report_is_due_) return;
  count_busy_time(now);
  report_.state = state;
  report_.rate = rate;
  report_.counters = counters;
  report_is_due_ = false;
  device_.link().report(report_);
}

/// Call it before the send queue gains or loses a request.
void QueuePair::count_busy_time(Time now) {
  if (signalled_.empty()) return;
  report_.busy += now - std::exchange(report_.last_busy, now);
  report_is_due_ = true;
}

void QueuePair::start_afresh() {
  const PortSettings& port = device_.settings();
  reliability_ = port.reliability;
  reliability_.acknowledged = qp_base.qp_type == IBV_QPT_RC;
  attributes_ = {};
  report_ = {.number = number(), .service = service_of(qp_base.qp_type)};
  attributes_.cap = limits_;
  attributes_.path_mtu = mtu_code_for(reliability_.mtu);
  signalled_.clear();
  held_.clear();
  sends_outstanding_ = sends_unreported_ = receives_outstanding_ = 0;
  has_had_packet_ = first_arrival_ = has_failed_send_ = failure_reported_ = false;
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
  check_values(wanted, mask);
  take_values(wanted, mask);
  if (to == IBV_QPS_RESET) {
    drop_work();
    start_afresh();
  }
  if (to == IBV_QPS_ERR) fail();
  if (to == IBV_QPS_RTR && is_connected_type()) connect(next_hop);
  if ((mask & IBV_QP_SQ_PSN) != 0) device_.nic().send_from(number(), roce::Psn{wanted.sq_psn});
  if ((mask & IBV_QP_QKEY) != 0) device_.nic().set_queue_key(number(), wanted.qkey);
  attributes_.qp_state = attributes_.cur_qp_state = qp_base.state = to;
}

void QueuePair::check_values(const ibv_qp_attr& wanted, int mask) const {
  const auto check = [&](int attribute, bool valid) { require((mask & attribute) == 0 || valid); };
  // The program may have left what the mask does not name unset, even to what is no enumerator.
  const auto mtu = load<unsigned>(&wanted.path_mtu);
  check(IBV_QP_CUR_STATE, load<unsigned>(&wanted.cur_qp_state) == attributes_.qp_state);
  check(IBV_QP_PKEY_INDEX, wanted.pkey_index == 0);
  check(IBV_QP_PORT, wanted.port_num == the_port);
  check(IBV_QP_PATH_MTU, mtu >= IBV_MTU_256 && mtu <= mtu_code_for(device_.settings().reliability.mtu));
  check(IBV_QP_DEST_QPN, wanted.dest_qp_num <= roce::Psn::mask);
  check(IBV_QP_TIMEOUT, wanted.timeout <= 31);
  check(IBV_QP_MIN_RNR_TIMER, wanted.min_rnr_timer <= roce::Reliability::rnr_timer_mask);
  check(IBV_QP_RETRY_CNT, wanted.retry_cnt <= 7);
  check(IBV_QP_RNR_RETRY, wanted.rnr_retry <= 7);
  check(IBV_QP_MAX_QP_RD_ATOMIC, wanted.max_rd_atomic <= max_reads);
  check(IBV_QP_MAX_DEST_RD_ATOMIC, wanted.max_dest_rd_atomic <= max_reads);
  if ((mask & IBV_QP_AV) != 0) device_.addresses().check(wanted.ah_attr);
}

void QueuePair::take_values(const ibv_qp_attr& wanted, int mask) {
  const auto take = [&](int attribute, auto member) {
    if ((mask & attribute) != 0) attributes_.*member = wanted.*member;
  };
  take(IBV_QP_PORT, &ibv_qp_attr::port_num);
  take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
  take(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
  take(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
  take(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
  take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
  take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
  take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
  take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
  take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  take(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);

  reliability_.mtu = bytes_in(attributes_.path_mtu);
  reliability_.timeout = ack_timeout(attributes_.timeout, device_.settings().dilation);
  reliability_.retries = attributes_.retry_cnt;
  reliability_.rnr_retries = attributes_.rnr_retry;
  reliability_.rnr_timer = attributes_.min_rnr_timer;
  reliability_.reads_in_flight = std::max<std::uint8_t>(attributes_.max_rd_atomic, 1);
  reliability_.reads_served = std::max<std::uint8_t>(attributes_.max_dest_rd_atomic, 1);
}

void QueuePair::connect(MacAddress next_hop) {
  roce::Path path = device_.addresses().path_for(attributes_.ah_attr, next_hop);
  if (path.source_port == 0) path.source_port = roce::source_port_for(number(), attributes_.dest_qp_num);
  report_.remote_number = attributes_.dest_qp_num;
  report_.source = path.source;
  report_.destination = path.destination;
  report_.source_port = path.source_port;
  report_.traffic_class = path.traffic_class;
  report_.priority = device_.settings().by_dscp[path.traffic_class.dscp()];
  device_.nic().connect(number(), {.path = path,
                                   .remote_qp = attributes_.dest_qp_num,
                                   .first_expected = roce::Psn{attributes_.rq_psn},
                                   .priority = report_.priority});
}

void QueuePair::fail() { device_.nic().fail(number(), device_.now()); }

void QueuePair::on_error(roce::Status cause) {
  attributes_.qp_state = attributes_.cur_qp_state = IBV_QPS_ERR;
  report_.failure = cause;
  // What a peer did wrong has no completion on this side to be told in.
  if (cause != roce::Status::flushed && !failure_reported_) {
    raise(cause == roce::Status::remote_access_error ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
  }
  if (qp_base.srq != nullptr) raise(IBV_EVENT_QP_LAST_WQE_REACHED);
}

void QueuePair::raise(ibv_event_type type) { Context::of(qp_base.context).raise(type, {.qp = &qp_base}, this); }

}  // namespace weft::verbs
