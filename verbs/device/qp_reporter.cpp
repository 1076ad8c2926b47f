#include "verbs/device/qp_reporter.hpp"

#include "verbs/device/device.hpp"

namespace weft::verbs {
namespace {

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

}  // namespace

void QpReporter::restart(const ibv_qp& qp) {
  report_ = {.number = qp.qp_num, .service = service_of(qp.qp_type)};
  incomplete_sends_ = 0;
}

void QpReporter::on_connected(const roce::Path& path, roce::QpNumber remote, Priority priority) {
  report_.remote_number = remote;
  report_.source = path.source;
  report_.destination = path.destination;
  report_.source_port = path.source_port;
  report_.traffic_class = path.traffic_class;
  report_.priority = priority;
}

void QpReporter::on_send_posted(Time now) {
  count_busy_time(now);
  report_.first_post = std::min(report_.first_post, now);
  report_.last_busy = now;
  ++incomplete_sends_;
}

void QpReporter::on_send_completed(Time now) {
  count_busy_time(now);
  --incomplete_sends_;
}

void QpReporter::report(ibv_qp_state qp_state) {
  const Time now = device_.now();
  const QpState state = state_to_report(qp_state);
  const Rate rate = device_.nic().rate(report_.number, now);
  const nic::QpCounters& counters = device_.nic().counters(report_.number);
  const bool is_unchanged = state == report_.state && rate == report_.rate && counters == report_.counters;
  if (is_unchanged && incomplete_sends_ == 0 && !is_due_) return;
  count_busy_time(now);
  report_.state = state;
  report_.rate = rate;
  report_.counters = counters;
  is_due_ = false;
  device_.link().report(report_);
}

/// Call it before the send queue gains or loses a request.
void QpReporter::count_busy_time(Time now) {
  if (incomplete_sends_ == 0) return;
  report_.busy += now - std::exchange(report_.last_busy, now);
  is_due_ = true;
}

}  // namespace weft::verbs
