#include "verbs/device/work_requests.hpp"

#include "verbs/device/qp_memory.hpp"

namespace weft::verbs {
namespace {

using roce::Operation;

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

roce::ReceiveRequest receive_request_of(const ibv_recv_wr& request, std::uint32_t extents_allowed) {
  require(static_cast<std::uint32_t>(request.num_sge) <= extents_allowed);
  return {request.wr_id, QpMemory::extents_of(extents_in(request))};
}

Windows::Binding binding_of(const ibv_send_wr& request) {
  if (request.opcode == IBV_WR_LOCAL_INV) return {.key = request.invalidate_rkey};
  constexpr std::uint32_t tag = 0xff;
  const auto& [window, key, wanted] = request.bind_mw;
  return {(static_cast<const Window*>(window)->first_key & ~tag) | (key & tag),
          wanted.mr != nullptr ? wanted.mr->lkey : 0, wanted.addr, wanted.length, wanted.mw_access_flags};
}

ibv_wc work_completion_of(const roce::Completion& completion, roce::QpNumber qp) {
  ibv_wc work{};
  work.wr_id = completion.id;
  work.status = status_of(completion.status);
  work.opcode = opcode_of(completion.operation);
  work.byte_len = completion.length;
  work.qp_num = qp;
  if (completion.operation >= Operation::receive && completion.immediate) {
    work.imm_data = completion.invalidated ? *completion.immediate : htobe32(*completion.immediate);
    work.wc_flags = completion.invalidated ? IBV_WC_WITH_INV : IBV_WC_WITH_IMM;
  }
  return work;
}

}  // namespace weft::verbs
