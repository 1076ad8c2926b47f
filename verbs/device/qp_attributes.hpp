#pragma once

#include <bit>

#include "transport/roce/reliability.hpp"
#include "verbs/device/objects.hpp"

// The rules for a queue pair's attributes and states (InfiniBand volume 1, §10.3.1). A broken rule throws its errno.
namespace weft::verbs {

constexpr std::uint32_t bytes_in(ibv_mtu mtu) { return 128U << mtu; }
constexpr ibv_mtu mtu_code_for(std::uint32_t bytes) { return static_cast<ibv_mtu>(std::bit_width(bytes) - 8); }

/// The sizes that a new queue pair gets, which may be larger than those that it asked for.
ibv_qp_cap limits_for(const ibv_qp_init_attr_ex& wanted);

void check_transition(ibv_qp_state from, ibv_qp_state to, int mask, ibv_qp_type type);
/// Checks the attributes that `mask` names, for a queue pair in `state`.
void check_values(const ibv_qp_attr& wanted, int mask, ibv_qp_state state, const Device& device);
/// Copies the attributes that `mask` names.
void copy_values(const ibv_qp_attr& wanted, int mask, ibv_qp_attr& attributes);
/// Sets the NIC's settings for a queue pair from its attributes.
void apply_to_reliability(const ibv_qp_attr& attributes, std::int64_t dilation, roce::Reliability& reliability);

}  // namespace weft::verbs
