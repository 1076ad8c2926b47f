#include "verbs/device/send_queue.hpp"

#include "verbs/device/device.hpp"
#include "verbs/device/work_requests.hpp"

namespace weft::verbs {

void SendQueue::check(const ibv_send_wr& request, std::uint32_t others) const {
  require(attributes_.qp_state == IBV_QPS_RTS || attributes_.qp_state == IBV_QPS_ERR);
  require(outstanding_ + others < attributes_.cap.max_send_wr, ENOMEM);
  if (is_for_window(request.opcode)) return require(qp_.qp_type != IBV_QPT_UD);
  require(static_cast<std::uint32_t>(request.num_sge) <= attributes_.cap.max_send_sge);
  using roce::Operation;
  const Operation operation = operation_of(request.opcode);
  if (qp_.qp_type != IBV_QPT_RC) require(operation <= Operation::write && request.opcode != IBV_WR_SEND_WITH_INV);
  if (qp_.qp_type == IBV_QPT_UD) require(operation == Operation::send && request.wr.ud.ah != nullptr);
  if (!is_inline(request)) return;
  std::uint64_t length = 0;
  for (const ibv_sge& extent : extents_in(request)) length += extent.length;
  require(length <= attributes_.cap.max_inline_data);
}

void SendQueue::post(const ibv_send_wr& request) {
  check(request);
  const bool is_local = is_for_window(request.opcode);
  roce::SendRequest work = is_local ? roce::SendRequest{.id = request.wr_id} : send_request_of(request);
  if (!is_local) {
    const std::span<const ibv_sge> list = extents_in(request);
    work.local = is_inline(request) ? std::vector{memory_.keep_inline(list)} : QpMemory::extents_of(list);
  }
  const Time now = device_.now();
  device_.reply_watch().on_post(request.opcode == IBV_WR_RDMA_WRITE);
  reporter_.on_send_posted(now);
  ++outstanding_;
  signalled_.push(signals_all_ || (request.send_flags & IBV_SEND_SIGNALED) != 0);
  if (is_local || !held_.empty()) {
    held_.push({request.opcode, std::move(work), is_local ? binding_of(request) : Windows::Binding{}});
    return release_held();
  }
  if (qp_.qp_type != IBV_QPT_UD) return device_.nic().post_send(qp_.qp_num, std::move(work), now);

  const auto& target = request.wr.ud;
  roce::DatagramAddress address{static_cast<const AddressHandle*>(target.ah)->path, target.remote_qpn & roce::Psn::mask,
                                target.remote_qkey};
  if (address.path.source_port == 0) address.path.source_port = roce::source_port_for(qp_.qp_num, address.qp);
  device_.nic().post_datagram(qp_.qp_num, std::move(work), address, now);
}

void SendQueue::release_held() {
  while (!held_.empty()) {
    const bool is_local = is_for_window(held_.front().opcode);
    if (is_local && signalled_.size() > held_.size()) return;
    Held request = std::move(held_.front());
    held_.pop();
    if (is_local) {
      perform_locally(request);
    } else {
      device_.nic().post_send(qp_.qp_num, std::move(request.work), device_.now());
    }
  }
}

void SendQueue::perform_locally(const Held& request) {
  const bool binds = request.opcode == IBV_WR_BIND_MW;
  const bool is_flushed = has_failed_ || attributes_.qp_state == IBV_QPS_ERR;
  Windows& windows = device_.windows();
  const bool is_done = !is_flushed && (binds ? windows.bind(request.binding, memory_.window_user())
                                             : windows.invalidate_locally(request.binding.key, memory_.window_user()));
  CompletionQueue::Entry entry{.time = device_.now()};
  entry.completion.wr_id = request.work.id;
  entry.completion.status = is_done ? IBV_WC_SUCCESS : is_flushed ? IBV_WC_WR_FLUSH_ERR : IBV_WC_MW_BIND_ERR;
  entry.completion.opcode = binds ? IBV_WC_BIND_MW : IBV_WC_LOCAL_INV;
  entry.completion.qp_num = qp_.qp_num;
  complete(entry);
  if (!is_done && !is_flushed) device_.nic().fail(qp_.qp_num, device_.now());
}

void SendQueue::complete(CompletionQueue::Entry entry) {
  has_failed_ |= entry.completion.status != IBV_WC_SUCCESS;
  const bool wanted = signalled_.front() || entry.completion.status != IBV_WC_SUCCESS;
  reporter_.on_send_completed(entry.time);
  signalled_.pop();
  ++unreported_;
  if (!wanted) return;
  entry.sends_outstanding = &outstanding_;
  entry.sends = std::exchange(unreported_, 0);
  CompletionQueue::of(qp_.send_cq).add(entry, false);
}

void SendQueue::on_completion(const CompletionQueue::Entry& entry) {
  complete(entry);
  release_held();
}

void SendQueue::clear() {
  signalled_.clear();
  held_.clear();
  outstanding_ = unreported_ = 0;
  has_failed_ = false;
}

}  // namespace weft::verbs
