#pragma once

#include "verbs/device/objects.hpp"

// Translates between the verbs' work requests and completions, and the NIC's.
namespace weft::verbs {

inline std::span<const ibv_sge> extents_in(const auto& request) {
  return {request.sg_list, static_cast<std::size_t>(request.num_sge)};
}

inline bool is_for_window(ibv_wr_opcode opcode) { return opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV; }
/// Refuses an opcode that the NIC does not have.
roce::Operation operation_of(ibv_wr_opcode opcode);
bool is_inline(const ibv_send_wr& request);

/// Leaves the request's local extents empty.
roce::SendRequest send_request_of(const ibv_send_wr& given);
roce::ReceiveRequest receive_request_of(const ibv_recv_wr& request, std::uint32_t extents_allowed);
Windows::Binding binding_of(const ibv_send_wr& request);

/// Leaves the fields about the sender, which depend on the queue pair's type.
ibv_wc work_completion_of(const roce::Completion& completion, roce::QpNumber qp);

}  // namespace weft::verbs
