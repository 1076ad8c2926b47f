// Work and its completions. The states are in queue_pair_states.cpp.

#include "verbs/device/queue_pair.hpp"

#include "verbs/device/device.hpp"

namespace weft::verbs {
namespace {

using roce::Operation;

std::span<const ibv_sge> extents_in(const auto& request) {
  return {request.sg_list, static_cast<std::size_t>(request.num_sge)};
}

bool is_for_window(ibv_wr_opcode opcode) { return opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV; }

Operation operation_of(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_INV:
    case IBV_WR_SEND_WITH_IMM: return Operation::send;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM: return Operation::write;
    case IBV_WR_RDMA_READ: return Operation::read;
    case IBV_WR_ATOMIC_CMP_AND_SWP: return Operation::compare_swap;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: return Operation::fetch_add;
    default: refuse(EOPNOTSUPP);
  }
}

/// Cards ignore the flag on a request that fetches.
bool is_inline(const ibv_send_wr& request) {
  return (request.send_flags & IBV_SEND_INLINE) != 0 && operation_of(request.opcode) <= Operation::write;
}

roce::SendRequest send_request_of(const ibv_send_wr& given) {
  roce::SendRequest request{.id = given.wr_id,
                            .operation = operation_of(given.opcode),
                            .solicited = (given.send_flags & IBV_SEND_SOLICITED) != 0,
                            .fenced = (given.send_flags & IBV_SEND_FENCE) != 0};
  if (given.opcode == IBV_WR_SEND_WITH_IMM || given.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    request.immediate = be32toh(given.imm_data);
  }
  request.invalidates = given.opcode == IBV_WR_SEND_WITH_INV;
  if (request.invalidates) request.immediate = given.invalidate_rkey;
  if (request.operation == Operation::write || request.operation == Operation::read) {
    request.remote_address = given.wr.rdma.remote_addr;
    request.remote_key = given.wr.rdma.rkey;
  } else if (request.operation != Operation::send) {
    const auto& atomic = given.wr.atomic;
    request.remote_address = atomic.remote_addr;
    request.remote_key = atomic.rkey;
    request.compare = atomic.compare_add;
    request.swap_or_add = request.operation == Operation::fetch_add ? atomic.compare_add : atomic.swap;
  }
  return request;
}

Windows::Binding binding_of(const ibv_send_wr& request) {
  if (request.opcode == IBV_WR_LOCAL_INV) return {.key = request.invalidate_rkey};
  constexpr std::uint32_t tag = 0xff;
  const auto& [window, key, wanted] = request.bind_mw;
  return {(static_cast<const Window*>(window)->first_key & ~tag) | (key & tag),
          wanted.mr != nullptr ? wanted.mr->lkey : 0, wanted.addr, wanted.length, wanted.mw_access_flags};
}

ibv_wc_status status_of(roce::Status status) {
  using enum roce::Status;
  switch (status) {
    case success: return IBV_WC_SUCCESS;
    case local_length_error: return IBV_WC_LOC_LEN_ERR;
    case local_protection_error: return IBV_WC_LOC_PROT_ERR;
    case flushed: return IBV_WC_WR_FLUSH_ERR;
    case bad_response: return IBV_WC_BAD_RESP_ERR;
    case remote_invalid_request: return IBV_WC_REM_INV_REQ_ERR;
    case remote_access_error: return IBV_WC_REM_ACCESS_ERR;
    case remote_operation_error: return IBV_WC_REM_OP_ERR;
    case retry_exceeded: return IBV_WC_RETRY_EXC_ERR;
    case rnr_retry_exceeded: return IBV_WC_RNR_RETRY_EXC_ERR;
  }
  return IBV_WC_GENERAL_ERR;
}

ibv_wc_opcode opcode_of(Operation operation) {
  switch (operation) {
    case Operation::send: break;
    case Operation::write: return IBV_WC_RDMA_WRITE;
    case Operation::read: return IBV_WC_RDMA_READ;
    case Operation::compare_swap: return IBV_WC_COMP_SWAP;
    case Operation::fetch_add: return IBV_WC_FETCH_ADD;
    case Operation::receive: return IBV_WC_RECV;
    case Operation::receive_write: return IBV_WC_RECV_RDMA_WITH_IMM;
  }
  return IBV_WC_SEND;
}

}  // namespace

roce::ReceiveRequest receive_request_of(const ibv_recv_wr& request, std::uint32_t extents_allowed) {
  require(static_cast<std::uint32_t>(request.num_sge) <= extents_allowed);
  return {request.wr_id, QpMemory::extents_of(extents_in(request))};
}

void QueuePair::check_send(const ibv_send_wr& request, std::uint32_t others) const {
  require(attributes_.qp_state == IBV_QPS_RTS || attributes_.qp_state == IBV_QPS_ERR);
  require(sends_outstanding_ + others < limits_.max_send_wr, ENOMEM);
  if (is_for_window(request.opcode)) return require(is_connected_type());
  require(static_cast<std::uint32_t>(request.num_sge) <= limits_.max_send_sge);
  const Operation operation = operation_of(request.opcode);
  if (qp_base.qp_type != IBV_QPT_RC) require(operation <= Operation::write && request.opcode != IBV_WR_SEND_WITH_INV);
  if (!is_connected_type()) require(operation == Operation::send && request.wr.ud.ah != nullptr);
  if (!is_inline(request)) return;
  std::uint64_t length = 0;
  for (const ibv_sge& extent : extents_in(request)) length += extent.length;
  require(length <= limits_.max_inline_data);
}

void QueuePair::post_send(const ibv_send_wr& request) {
  check_send(request);
  const bool is_local = is_for_window(request.opcode);
  roce::SendRequest work = is_local ? roce::SendRequest{.id = request.wr_id} : send_request_of(request);
  if (!is_local) {
    const std::span<const ibv_sge> list = extents_in(request);
    work.local = is_inline(request) ? std::vector{memory_.keep_inline(list)} : QpMemory::extents_of(list);
  }
  const Time now = device_.now();
  device_.reply_watch().on_post(request.opcode == IBV_WR_RDMA_WRITE);
  count_busy_time(now);
  report_.first_post = std::min(report_.first_post, now);
  report_.last_busy = now;
  ++sends_outstanding_;
  signalled_.push(signals_all_ || (request.send_flags & IBV_SEND_SIGNALED) != 0);
  if (is_local || !held_.empty()) {
    held_.push({request.opcode, std::move(work), is_local ? binding_of(request) : Windows::Binding{}});
    return release_held();
  }
  if (is_connected_type()) return device_.nic().post_send(number(), std::move(work), now);

  const auto& target = request.wr.ud;
  roce::DatagramAddress address{static_cast<const AddressHandle*>(target.ah)->path, target.remote_qpn & roce::Psn::mask,
                                target.remote_qkey};
  if (address.path.source_port == 0) address.path.source_port = roce::source_port_for(number(), address.qp);
  device_.nic().post_datagram(number(), std::move(work), address, now);
}

void QueuePair::release_held() {
  while (!held_.empty()) {
    const bool is_local = is_for_window(held_.front().opcode);
    if (is_local && signalled_.size() > held_.size()) return;
    Held request = std::move(held_.front());
    held_.pop();
    if (is_local) {
      perform_locally(request);
    } else {
      device_.nic().post_send(number(), std::move(request.work), device_.now());
    }
  }
}

void QueuePair::perform_locally(const Held& request) {
  const bool binds = request.opcode == IBV_WR_BIND_MW;
  const bool is_flushed = has_failed_send_ || attributes_.qp_state == IBV_QPS_ERR;
  Windows& windows = device_.windows();
  const bool is_done = !is_flushed && (binds ? windows.bind(request.binding, memory_.window_user())
                                             : windows.invalidate_locally(request.binding.key, memory_.window_user()));
  CompletionQueue::Entry entry{.time = device_.now()};
  entry.completion.wr_id = request.work.id;
  entry.completion.status = is_done ? IBV_WC_SUCCESS : is_flushed ? IBV_WC_WR_FLUSH_ERR : IBV_WC_MW_BIND_ERR;
  entry.completion.opcode = binds ? IBV_WC_BIND_MW : IBV_WC_LOCAL_INV;
  entry.completion.qp_num = number();
  complete_send(entry);
  if (!is_done && !is_flushed) fail();
}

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
  ibv_wc& report = entry.completion;
  report.wr_id = completion.id;
  report.status = status_of(completion.status);
  report.opcode = opcode_of(completion.operation);
  report.byte_len = completion.length;
  report.qp_num = number();
  failure_reported_ |= completion.status != roce::Status::success && completion.status != roce::Status::flushed;
  if (completion.operation < Operation::receive) {
    complete_send(entry);
    return release_held();
  }

  if (qp_base.srq == nullptr) --receives_outstanding_;
  if (completion.immediate) {
    report.imm_data = completion.invalidated ? *completion.immediate : htobe32(*completion.immediate);
    report.wc_flags = completion.invalidated ? IBV_WC_WITH_INV : IBV_WC_WITH_IMM;
  }
  report.src_qp = is_connected_type() ? attributes_.dest_qp_num : completion.source_qp;
  if (!is_connected_type()) {
    report.wc_flags |= IBV_WC_GRH;
    // RoCE has no service level. mlx5 gives the packet's type in its place, which UCX 1.13 relies on.
    report.sl = last_arrival_ == Family::ipv4 ? 2 : 1;
  }
  CompletionQueue::of(qp_base.recv_cq).add(entry, completion.solicited);
}

void QueuePair::complete_send(CompletionQueue::Entry entry) {
  has_failed_send_ |= entry.completion.status != IBV_WC_SUCCESS;
  const bool wanted = signalled_.front() || entry.completion.status != IBV_WC_SUCCESS;
  count_busy_time(entry.time);
  signalled_.pop();
  ++sends_unreported_;
  if (!wanted) return;
  entry.sends_outstanding = &sends_outstanding_;
  entry.sends = std::exchange(sends_unreported_, 0);
  CompletionQueue::of(qp_base.send_cq).add(entry, false);
}

}  // namespace weft::verbs
