// Queue pairs and shared receive queues.

#include "verbs/abi/calls.hpp"
#include "verbs/device/next_hop.hpp"
#include "verbs/device/queue_pair.hpp"
#include "verbs/device/work_requests.hpp"

namespace weft::verbs {
namespace {

/// Posts a list up to the first request that is refused.
template <typename Request>
int post_list(ibv_context* context, Request* list, Request** refused, auto post) {
  const int error = error_of(locking(context, [&](Context& own) {
    const int cause = error_of([&] {
      for (; list != nullptr; list = list->next) post(*list);
    });
    if constexpr (std::is_same_v<Request, ibv_send_wr>) own.device.transmit();
    require(cause == 0, cause);
  }));
  if (error != 0 && refused != nullptr) *refused = list;
  return error;
}

int post_send(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** refused) {
  return post_list(qp->context, list, refused, [&](const ibv_send_wr& request) {
    require_type_2(request);
    QueuePair::of(qp).sends().post(request);
  });
}

int post_receive(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** refused) {
  return post_list(qp->context, list, refused,
                   [&](const ibv_recv_wr& request) { QueuePair::of(qp).post_receive(request); });
}

int post_shared(ibv_srq* srq, ibv_recv_wr* list, ibv_recv_wr** refused) {
  auto& queue = *static_cast<SharedQueue*>(srq);
  return post_list(srq->context, list, refused, [&](const ibv_recv_wr& request) {
    require(queue.requests.size() < queue.limits.max_wr, ENOMEM);
    queue.requests.push_back(receive_request_of(request, queue.limits.max_sge));
  });
}

void check_supported(const ibv_qp_init_attr_ex& wanted) {
  constexpr std::uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  constexpr std::uint64_t sends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  constexpr std::uint64_t unreliable = sends | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                                       IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV;
  constexpr std::uint64_t reliable = unreliable | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                     IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV;
  const ibv_qp_type type = wanted.qp_type;
  require((type == IBV_QPT_RC || type == IBV_QPT_UC || type == IBV_QPT_UD) && (wanted.comp_mask & ~known) == 0,
          EOPNOTSUPP);
  require((wanted.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) == 0 || wanted.create_flags == 0, EOPNOTSUPP);
  const std::uint64_t operations = type == IBV_QPT_RC ? reliable : type == IBV_QPT_UC ? unreliable : sends;
  require((wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) == 0 || (wanted.send_ops_flags & ~operations) == 0,
          EOPNOTSUPP);
  require((wanted.comp_mask & IBV_QP_INIT_ATTR_PD) != 0 && wanted.pd != nullptr);
}

ibv_qp* create_extended_qp(ibv_context* context, ibv_qp_init_attr_ex* wanted) {
  return null_on_error(locking(context, [&](Context& own) {
    check_supported(*wanted);
    const auto is_ours = [&](const auto* object) { return object == nullptr || object->context == context; };
    require(is_ours(wanted->pd) && is_ours(wanted->send_cq) && is_ours(wanted->recv_cq) && is_ours(wanted->srq));
    QueuePair* const qp = own.queue_pairs.make(*static_cast<Domain*>(wanted->pd), *wanted);
    if ((wanted->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) add_builder_calls(*qp);
    wanted->cap = qp->attributes().cap;
    return &qp->qp_base;
  }));
}

}  // namespace

void add_queue_calls(Context& context) {
  context.context.ops.post_send = post_send;
  context.context.ops.post_recv = post_receive;
  context.context.ops.post_srq_recv = post_shared;
  context.create_qp_ex = create_extended_qp;
}

}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex wanted = extended(*qp_init_attr, pd);
  ibv_qp* const qp = create_extended_qp(pd->context, &wanted);
  qp_init_attr->cap = wanted.cap;
  return qp;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) { return QueuePair::of(qp).wr_start != nullptr ? &QueuePair::of(qp) : nullptr; }

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  return error_of([&] {
    weft::MacAddress next_hop{};
    if ((attr_mask & IBV_QP_AV) != 0) {
      const Addresses addresses = addresses_of(qp->context);
      addresses.check(attr->ah_attr);
      next_hop = next_hop_to(addresses, address_of(attr->ah_attr.grh.dgid));
    }
    locking(qp->context, [&](Context& /*own*/) { QueuePair::of(qp).modify(*attr, attr_mask, next_hop); })();
  });
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* init_attr) {
  return error_of(locking(qp->context, [&](Context& /*own*/) {
    QueuePair& own = QueuePair::of(qp);
    *attr = own.attributes();
    *init_attr = {
        qp->qp_context, qp->send_cq, qp->recv_cq, qp->srq, attr->cap, qp->qp_type, own.sends().signals_all() ? 1 : 0};
    qp->state = attr->qp_state;
  }));
}

/// Only a packet's last byte is sure to be written after the rest.
int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/, std::uint32_t /*flags*/) { return 0; }

int ibv_destroy_qp(ibv_qp* qp) { return destroy(qp->context, &Context::queue_pairs, QueuePair::of(qp)); }

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  return null_on_error(locking(pd->context, [&](Context& own) {
    ibv_srq_attr& limits = srq_init_attr->attr;
    require(limits.max_wr > 0 && limits.max_wr <= max_requests && limits.max_sge <= max_extents);
    limits.max_sge = std::max(limits.max_sge, 1U);
    return own.shared_queues.make(*static_cast<Domain*>(pd), *srq_init_attr);
  }));
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  return error_of(locking(srq->context, [&](Context& /*own*/) {
    auto& queue = *static_cast<SharedQueue*>(srq);
    ibv_srq_attr limits = queue.limits;
    if ((srq_attr_mask & IBV_SRQ_MAX_WR) != 0) limits.max_wr = srq_attr->max_wr;
    if ((srq_attr_mask & IBV_SRQ_LIMIT) != 0) limits.srq_limit = srq_attr->srq_limit;
    require(limits.max_wr > 0 && limits.max_wr <= max_requests);
    require(limits.max_wr >= queue.requests.size() && limits.srq_limit <= limits.max_wr);
    queue.limits = limits;
  }));
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  return error_of(locking(srq->context, [&](Context& /*own*/) { *srq_attr = static_cast<SharedQueue*>(srq)->limits; }));
}

int ibv_destroy_srq(ibv_srq* srq) {
  return destroy(srq->context, &Context::shared_queues, *static_cast<SharedQueue*>(srq));
}
}
