// The queues that rdma_cm makes for an id, and its calls that do several steps at once.

#include "verbs/abi/calls.hpp"
#include "verbs/cm/manager.hpp"
#include "verbs/device/queue_pair.hpp"

namespace weft::verbs {
namespace {

constexpr int resolve_timeout_ms = 2000;

/// Passes on another exported call's failure.
void expect(bool succeeded) { require(succeeded, errno); }

void make_queue(rdma_cm_id& id, std::uint32_t size, ibv_comp_channel*& channel, ibv_cq*& queue) {
  if (queue != nullptr) return;
  expect((channel = ibv_create_comp_channel(id.verbs)) != nullptr);
  expect((queue = ibv_create_cq(id.verbs, static_cast<int>(std::max(size, 1U)), &id, channel, 0)) != nullptr);
}

void destroy_queue(ibv_comp_channel*& channel, ibv_cq*& queue) {
  if (queue != nullptr) ibv_destroy_cq(std::exchange(queue, nullptr));
  if (channel != nullptr) ibv_destroy_comp_channel(std::exchange(channel, nullptr));
}

/// Runs `steps()`, and `undo()` if they fail.
int all_or_nothing(auto steps, auto undo) {
  const int error = error_of(steps);
  if (error == 0) return 0;
  undo();
  errno = error;
  return -1;
}

void open_endpoint(rdma_cm_id* id, const rdma_addrinfo& address, ibv_pd* domain, ibv_qp_init_attr* wanted) {
  if (wanted != nullptr) wanted->qp_type = id->qp_type;
  if ((address.ai_flags & RAI_PASSIVE) != 0) {
    expect(rdma_bind_addr(id, address.ai_src_addr) == 0);
    if (domain != nullptr) id->pd = domain;
    if (wanted != nullptr) Connection::of(id).options().accepted_queue_pair = *wanted;
    return;
  }
  expect(rdma_resolve_addr(id, address.ai_src_addr, address.ai_dst_addr, resolve_timeout_ms) == 0);
  expect(rdma_resolve_route(id, resolve_timeout_ms) == 0);
  expect(wanted == nullptr || rdma_create_qp(id, domain, wanted) == 0);
}

}  // namespace
}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  if (error_of([&] { require(id->qp == nullptr && id->verbs != nullptr); }) != 0) return -1;
  ibv_qp_init_attr_ex& wanted = *qp_init_attr;
  const auto steps = [&] {
    if ((wanted.comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || wanted.pd == nullptr) wanted.pd = id->pd;
    wanted.comp_mask |= IBV_QP_INIT_ATTR_PD;
    if (wanted.send_cq == nullptr) make_queue(*id, wanted.cap.max_send_wr, id->send_cq_channel, id->send_cq);
    if (wanted.recv_cq == nullptr) make_queue(*id, wanted.cap.max_recv_wr, id->recv_cq_channel, id->recv_cq);
    if (wanted.send_cq == nullptr) wanted.send_cq = id->send_cq;
    if (wanted.recv_cq == nullptr) wanted.recv_cq = id->recv_cq;
    if (wanted.srq == nullptr) wanted.srq = id->srq;
    expect((id->qp = Context::of(id->verbs).create_qp_ex(id->verbs, &wanted)) != nullptr);
    locking(id->verbs, [&](Context& /*own*/) { Connection::of(id).negotiation().adopt(QueuePair::of(id->qp)); })();
    id->pd = wanted.pd;
  };
  return all_or_nothing(steps, [&] { rdma_destroy_qp(id); });
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex wanted = extended(*qp_init_attr, pd);
  if (rdma_create_qp_ex(id, &wanted) != 0) return -1;
  std::memcpy(qp_init_attr, &wanted, offsetof(ibv_qp_init_attr_ex, comp_mask));
  return 0;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  if (id->qp != nullptr) ibv_destroy_qp(std::exchange(id->qp, nullptr));
  destroy_queue(id->send_cq_channel, id->send_cq);
  destroy_queue(id->recv_cq_channel, id->recv_cq);
}

int rdma_create_srq_ex(rdma_cm_id* id, ibv_srq_init_attr_ex* attr) {
  return minus_one_on_error([&] {
    require(id->srq == nullptr && id->verbs != nullptr);
    if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || attr->pd == nullptr) attr->pd = id->pd;
    attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
    expect((id->srq = ibv_create_srq_ex(id->verbs, attr)) != nullptr);
    id->pd = attr->pd;
  });
}

int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr) {
  ibv_srq_init_attr_ex wanted{attr->srq_context, attr->attr, IBV_SRQ_INIT_ATTR_PD, IBV_SRQT_BASIC, pd, nullptr,
                              nullptr,           {}};
  const int result = rdma_create_srq_ex(id, &wanted);
  attr->attr = wanted.attr;
  return result;
}

void rdma_destroy_srq(rdma_cm_id* id) {
  if (id->srq != nullptr) ibv_destroy_srq(std::exchange(id->srq, nullptr));
}

int rdma_create_ep(rdma_cm_id** id, rdma_addrinfo* res, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  if (rdma_create_id(nullptr, id, nullptr, static_cast<rdma_port_space>(res->ai_port_space)) != 0) return -1;
  return all_or_nothing([&] { open_endpoint(*id, *res, pd, qp_init_attr); }, [&] { rdma_destroy_ep(*id); });
}

void rdma_destroy_ep(rdma_cm_id* id) {
  rdma_destroy_qp(id);
  rdma_destroy_srq(id);
  rdma_destroy_id(id);
}

int rdma_get_request(rdma_cm_id* listen, rdma_cm_id** id) {
  const Connection::Options& options = Connection::of(listen).options();
  rdma_cm_event* event = nullptr;
  if (error_of([&] { require(options.synchronous); }) != 0 || rdma_get_cm_event(listen->channel, &event) != 0)
    return -1;
  rdma_cm_id* const caller = event->id;
  // The new id keeps the event, which must not keep the listener from being destroyed.
  error_of([&] {
    Device& device = Connection::of(listen).device();
    const Device::Lock lock{device};
    device.acknowledge(*std::exchange(static_cast<CmEvent*>(event)->about, nullptr), 1);
  });
  if (caller == listen) {
    rdma_ack_cm_event(event);
    errno = ENODEV;
    return -1;
  }
  caller->event = event;
  const auto steps = [&] {
    expect(rdma_migrate_id(caller, nullptr) == 0);
    std::optional<ibv_qp_init_attr> wanted = options.accepted_queue_pair;
    expect(!wanted || rdma_create_qp(caller, listen->pd, &*wanted) == 0);
    *id = caller;
  };
  return all_or_nothing(steps, [&] { rdma_destroy_ep(caller); });
}
}
