#include "verbs/device/qp_attributes.hpp"

#include "transport/cm/message.hpp"
#include "verbs/device/device.hpp"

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

/// The ACK timeout in the link's time. In wall time a card may take four times what it was asked (§9.7.6.1.3), and a
/// dilated lab takes no more. Below the floor, a thread that waits for a core would pass for a loss.
Duration ack_timeout(std::uint8_t code, std::int64_t dilation) {
  if (code == 0) return {};
  return std::max<Duration>(cm::timeout_of(code), 16ms) * std::min<std::int64_t>(dilation, 4) / dilation;
}

}  // namespace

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

void check_values(const ibv_qp_attr& wanted, int mask, ibv_qp_state state, const Device& device) {
  const auto check = [&](int attribute, bool valid) { require((mask & attribute) == 0 || valid); };
  // The program may have left what the mask does not name unset, even to what is no enumerator.
  const auto mtu = load<unsigned>(&wanted.path_mtu);
  check(IBV_QP_CUR_STATE, load<unsigned>(&wanted.cur_qp_state) == state);
  check(IBV_QP_PKEY_INDEX, wanted.pkey_index == 0);
  check(IBV_QP_PORT, wanted.port_num == the_port);
  check(IBV_QP_PATH_MTU, mtu >= IBV_MTU_256 && mtu <= mtu_code_for(device.settings().reliability.mtu));
  check(IBV_QP_DEST_QPN, wanted.dest_qp_num <= roce::Psn::mask);
  check(IBV_QP_TIMEOUT, wanted.timeout <= 31);
  check(IBV_QP_MIN_RNR_TIMER, wanted.min_rnr_timer <= roce::Reliability::rnr_timer_mask);
  check(IBV_QP_RETRY_CNT, wanted.retry_cnt <= 7);
  check(IBV_QP_RNR_RETRY, wanted.rnr_retry <= 7);
  check(IBV_QP_MAX_QP_RD_ATOMIC, wanted.max_rd_atomic <= max_reads);
  check(IBV_QP_MAX_DEST_RD_ATOMIC, wanted.max_dest_rd_atomic <= max_reads);
  if ((mask & IBV_QP_AV) != 0) device.addresses().check(wanted.ah_attr);
}

void copy_values(const ibv_qp_attr& wanted, int mask, ibv_qp_attr& attributes) {
  const auto take = [&](int attribute, auto member) {
    if ((mask & attribute) != 0) attributes.*member = wanted.*member;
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
}

void apply_to_reliability(const ibv_qp_attr& attributes, std::int64_t dilation, roce::Reliability& reliability) {
  reliability.mtu = bytes_in(attributes.path_mtu);
  reliability.timeout = ack_timeout(attributes.timeout, dilation);
  reliability.retries = attributes.retry_cnt;
  reliability.rnr_retries = attributes.rnr_retry;
  reliability.rnr_timer = attributes.min_rnr_timer;
  reliability.reads_in_flight = std::max<std::uint8_t>(attributes.max_rd_atomic, 1);
  reliability.reads_served = std::max<std::uint8_t>(attributes.max_dest_rd_atomic, 1);
}

}  // namespace weft::verbs
