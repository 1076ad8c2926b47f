// Work and its completions. The states are in queue_pair_states.cpp.

#include "verbs/device/queue_pair.hpp"

#include "verbs/device/device.hpp"

namespace weft::verbs {
namespace {

using roce::Operation;

/// Inline data is read through a key of its own. The high half of an address says which request's.
constexpr std::uint32_t inline_key = 0;
constexpr unsigned inline_shift = 32;

std::span<const ibv_sge> extents_in(const auto& request) {
  return {request.sg_list, static_cast<std::size_t>(request.num_sge)};
}

std::vector<roce::Extent> extents_of(const auto& request) {
  std::vector<roce::Extent> extents;
  extents.reserve(extents_in(request).size());
  for (const ibv_sge& given : extents_in(request)) {
    extents.push_back({given.addr, given.length, std::max(given.lkey, inline_key + 1)});
  }
  return extents;
}

Operation operation_of(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_SEND:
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
  return {request.wr_id, extents_of(request)};
}

void QueuePair::check_send(const ibv_send_wr& request, std::uint32_t others) const {
  require(attributes_.qp_state == IBV_QPS_RTS || attributes_.qp_state == IBV_QPS_ERR);
  require(sends_outstanding_ + others < limits_.max_send_wr, ENOMEM);
  require(static_cast<std::uint32_t>(request.num_sge) <= limits_.max_send_sge);
  const Operation operation = operation_of(request.opcode);
  if (!is_reliable()) require(operation == Operation::send && request.wr.ud.ah != nullptr);
  if (!is_inline(request)) return;
  std::uint64_t length = 0;
  for (const ibv_sge& extent : extents_in(request)) length += extent.length;
  require(length <= limits_.max_inline_data);
}

void QueuePair::post_send(const ibv_send_wr& request) {
  check_send(request);
  roce::SendRequest work = send_request_of(request);
  work.local = is_inline(request) ? std::vector{keep_inline(request)} : extents_of(request);
  const Time now = device_.now();
  count_busy_time(now);
  report_.first_post = std::min(report_.first_post, now);
  report_.last_busy = now;
  ++sends_outstanding_;
  signalled_.push(signals_all_ || (request.send_flags & IBV_SEND_SIGNALED) != 0);
  if (is_reliable()) return device_.nic().post_send(number(), std::move(work), now);

  const auto& target = request.wr.ud;
  roce::DatagramAddress address{static_cast<const AddressHandle*>(target.ah)->path, target.remote_qpn & roce::Psn::mask,
                                target.remote_qkey};
  if (address.path.source_port == 0) address.path.source_port = roce::source_port_for(number(), address.qp);
  device_.nic().post_datagram(number(), std::move(work), address, now);
}

roce::Extent QueuePair::keep_inline(const ibv_send_wr& request) {
  const std::uint32_t index = std::exchange(next_inline_, (next_inline_ + 1) % limits_.max_send_wr);
  inline_data_.resize(std::max<std::size_t>(inline_data_.size(), index + 1));
  std::vector<std::uint8_t>& kept = inline_data_[index];
  kept.clear();
  for (const ibv_sge& extent : extents_in(request)) {
    const auto* const start = reinterpret_cast<const std::uint8_t*>(extent.addr);
    kept.insert(kept.end(), start, start + extent.length);
  }
  return {std::uint64_t{index} << inline_shift, static_cast<std::uint32_t>(kept.size()), inline_key};
}

void QueuePair::post_receive(const ibv_recv_wr& request) {
  require(attributes_.qp_state != IBV_QPS_RESET && qp_base.srq == nullptr);
  require(receives_outstanding_ < limits_.max_recv_wr, ENOMEM);
  roce::ReceiveRequest work = receive_request_of(request, limits_.max_recv_sge);
  ++receives_outstanding_;
  device_.nic().post_receive(number(), std::move(work), device_.now());
}

bool QueuePair::admits_packet() {
  if (attributes_.qp_state < IBV_QPS_RTR) return false;
  if (std::exchange(has_had_packet_, true) || !is_reliable()) return true;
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
  const bool failed = completion.status != roce::Status::success;
  failure_reported_ |= failed && completion.status != roce::Status::flushed;

  if (completion.operation >= Operation::receive) {
    if (qp_base.srq == nullptr) --receives_outstanding_;
    report.imm_data = htobe32(completion.immediate.value_or(0));
    report.src_qp = is_reliable() ? attributes_.dest_qp_num : completion.source_qp;
    report.wc_flags = (completion.immediate ? IBV_WC_WITH_IMM : 0) | (is_reliable() ? 0 : IBV_WC_GRH);
    return CompletionQueue::of(qp_base.recv_cq).add(entry, completion.solicited);
  }
  const bool wanted = signalled_.front() || failed;
  count_busy_time(now);
  signalled_.pop();
  ++sends_unreported_;
  if (!wanted) return;
  entry.sends_outstanding = &sends_outstanding_;
  entry.sends = std::exchange(sends_unreported_, 0);
  CompletionQueue::of(qp_base.send_cq).add(entry, false);
}

bool QueuePair::allows(const roce::Extent& extent, roce::Access access) const {
  using enum roce::Access;
  if (extent.key == inline_key) return access == local_read;
  const unsigned needed = access == remote_read     ? IBV_ACCESS_REMOTE_READ
                          : access == remote_write  ? IBV_ACCESS_REMOTE_WRITE
                          : access == remote_atomic ? IBV_ACCESS_REMOTE_ATOMIC
                                                    : 0;
  if ((needed & ~attributes_.qp_access_flags) != 0) return false;
  const Regions& regions = Regions::of_process();
  // A shared queue's buffers are in its own domain.
  return regions.allows(qp_base.pd, extent, access) ||
         (access == local_write && qp_base.srq != nullptr && regions.allows(qp_base.srq->pd, extent, access));
}

bool QueuePair::read(std::uint32_t key, std::uint64_t address, ByteSpan into) {
  if (key != inline_key) return Regions::of_process().read(key, address, into);
  std::copy_n(inline_data_[address >> inline_shift].begin() + static_cast<std::uint32_t>(address), into.size(),
              into.begin());
  return true;
}

bool QueuePair::write(std::uint32_t key, std::uint64_t address, ByteView from) {
  return Regions::of_process().write(key, address, from);
}

std::optional<roce::ReceiveRequest> QueuePair::take_shared_buffer() {
  auto* const shared = static_cast<SharedQueue*>(qp_base.srq);
  if (shared == nullptr || shared->requests.empty()) return {};
  roce::ReceiveRequest request = std::move(shared->requests.front());
  shared->requests.pop_front();
  if (shared->requests.size() < shared->limits.srq_limit) {
    shared->limits.srq_limit = 0;
    Context::of(shared->context).raise(IBV_EVENT_SRQ_LIMIT_REACHED, {.srq = shared}, shared);
  }
  return request;
}

}  // namespace weft::verbs
