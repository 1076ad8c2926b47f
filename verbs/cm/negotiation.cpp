#include "verbs/cm/negotiation.hpp"

#include "verbs/cm/manager.hpp"
#include "verbs/device/device.hpp"
#include "verbs/device/queue_pair.hpp"
#include "verbs/hub/identity.hpp"

namespace weft::verbs {
namespace {

constexpr std::uint8_t max_retries = 7;
constexpr std::uint8_t rnr_timer = 0;  // 655 ms, as in Linux, so that a few retries outlast a late receiver

std::uint8_t depth_of(std::uint8_t asked, std::uint8_t otherwise) {
  require(asked <= max_reads || asked == RDMA_MAX_RESP_RES);
  return asked == RDMA_MAX_RESP_RES ? std::min(otherwise, max_reads) : asked;
}

}  // namespace

CmNegotiation::CmNegotiation(Device& device, const rdma_cm_id& id, const CmRoute& route)
    : device_{device}, id_{id}, route_{route}, own_psn_{device.manager().random_psn()} {}

/// Fills in what a request and a reply have in common. The first `reserved` bytes of private data are not the
/// program's.
cm::Message CmNegotiation::offer(cm::Type type, const rdma_conn_param* given, std::size_t reserved) const {
  const rdma_conn_param usual{nullptr, 0, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH, 0, max_retries, max_retries, 0, 0};
  const rdma_conn_param& asked = given != nullptr ? *given : usual;
  const QueuePair* const own = adopted();
  require(reserved + asked.private_data_len <= cm::private_size(type));
  cm::Message message{
      .type = type,
      .guid = guid_for(device_.settings().mac),
      .qp = own != nullptr ? own->number() : asked.qp_num,
      .psn = own_psn_,
      .queue_key = is_reliable() ? 0U : RDMA_UDP_QKEY,
      .responder_resources = depth_of(asked.responder_resources, passive_ ? heard_.initiator_depth : max_reads),
      .initiator_depth = depth_of(asked.initiator_depth, passive_ ? heard_.responder_resources : max_reads),
      .retries = std::min(asked.retry_count, max_retries),
      .rnr_retries = std::min(asked.rnr_retry_count, max_retries),
      .flow_control = asked.flow_control != 0,
      .shared_receives = own != nullptr ? own->qp_base.srq != nullptr : asked.srq != 0,
      .private_data = std::vector<std::uint8_t>(reserved)};
  const auto* const data = static_cast<const std::uint8_t*>(asked.private_data);
  if (data != nullptr) message.private_data.insert(message.private_data.end(), data, data + asked.private_data_len);
  return message;
}

const cm::Message& CmNegotiation::make_request(const rdma_conn_param* given) {
  sent_ = offer(is_reliable() ? cm::Type::request : cm::Type::resolve_request, given, sizeof(cm::IpHeader));
  store(sent_.private_data.data(),
        cm::IpHeader::make(route_.local().address, route_.local().port, route_.remote().address));
  sent_.service = cm::service_of(id_.ps, route_.remote().port);
  sent_.mtu_code = route_.record().mtu;
  sent_.ack_timeout = ack_timeout_;
  sent_.local_gid = gid_of(route_.local().address);
  sent_.remote_gid = gid_of(route_.remote().address);
  sent_.flow_label = be32toh(route_.record().flow_label);
  sent_.traffic_class = route_.record().traffic_class;
  sent_.hop_limit = route_.record().hop_limit;
  return sent_;
}

const cm::Message& CmNegotiation::make_reply(const rdma_conn_param* given) {
  return sent_ = offer(is_reliable() ? cm::Type::reply : cm::Type::resolve_reply, given, 0);
}

void CmNegotiation::take_offer(const cm::Message& offer) {
  heard_ = offer;
  has_heard_offer_ = true;
  if (!offer.opens()) return;
  passive_ = true;
  ack_timeout_ = offer.ack_timeout;
}

int CmNegotiation::attributes_for(ibv_qp_attr& attributes) const {
  const ibv_qp_state state = attributes.qp_state;
  require(id_.verbs != nullptr && state >= IBV_QPS_INIT && state <= IBV_QPS_RTS);
  if (state == IBV_QPS_INIT) {
    attributes.pkey_index = 0;
    attributes.port_num = the_port;
    attributes.qkey = RDMA_UDP_QKEY;
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | (is_reliable() ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  }
  attributes.sq_psn = heard_.psn;
  if (!is_reliable()) return IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
  require(has_heard_offer_);
  // A program that moves its own queue pair does so before it accepts, and so before its own depth is known.
  const std::uint8_t peer_serves = std::min(heard_.responder_resources, max_reads);
  if (state == IBV_QPS_RTS) {
    attributes.timeout = ack_timeout_;
    attributes.retry_cnt = (passive_ ? heard_ : sent_).retries;
    attributes.rnr_retry = heard_.rnr_retries;
    attributes.max_rd_atomic = peer_serves;
    return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
  }
  attributes.ah_attr = route_.address_attributes();
  attributes.path_mtu = static_cast<ibv_mtu>(route_.record().mtu);
  attributes.dest_qp_num = heard_.qp;
  attributes.rq_psn = own_psn_;
  attributes.max_dest_rd_atomic = std::min(heard_.initiator_depth, max_reads);
  attributes.min_rnr_timer = rnr_timer;
  return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
         IBV_QP_MIN_RNR_TIMER;
}

void CmNegotiation::adopt(QueuePair& queue_pair) {
  adopted_ = queue_pair.number();
  if (is_reliable()) {
    move_queue_pair({IBV_QPS_INIT});
  } else {
    make_ready();
  }
}

QueuePair* CmNegotiation::adopted() const { return device_.queue_pairs().find(adopted_); }

void CmNegotiation::make_ready() { move_queue_pair({IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}); }

void CmNegotiation::move_queue_pair(std::initializer_list<ibv_qp_state> states) {
  QueuePair* const own = adopted();
  if (own == nullptr) return;
  for (const ibv_qp_state state : states) {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    const int mask = attributes_for(attributes);
    attributes.max_rd_atomic = std::min(attributes.max_rd_atomic, sent_.initiator_depth);
    own->modify(attributes, mask, route_.next_hop());
  }
}

}  // namespace weft::verbs
