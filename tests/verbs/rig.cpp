#include "tests/verbs/rig.hpp"

#include <poll.h>

#include <chrono>
#include <system_error>

namespace weft::test {
namespace {

constexpr std::chrono::milliseconds patience = std::chrono::seconds{30};

ibv_context* open_device() {
  const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> list{made(ibv_get_device_list(nullptr)),
                                                                           ibv_free_device_list};
  return made(ibv_open_device(made(*list)));
}

}  // namespace

void must(int status) {
  if (status != 0) throw std::system_error{status > 0 ? status : errno, std::generic_category()};
}

void await_readable(int fd) {
  pollfd wanted{fd, POLLIN, 0};
  if (poll(&wanted, 1, static_cast<int>(patience.count())) != 1) throw std::runtime_error{"no event came"};
}

bool is_readable(int fd) {
  pollfd wanted{fd, POLLIN, 0};
  return poll(&wanted, 1, 0) == 1;
}

ibv_wc await_completion(ibv_cq* queue) {
  const auto give_up = std::chrono::steady_clock::now() + patience;
  ibv_wc completion{};
  while (ibv_poll_cq(queue, 1, &completion) != 1) {
    if (std::chrono::steady_clock::now() > give_up) throw std::runtime_error{"no completion came"};
  }
  return completion;
}

Buffer::Buffer(ibv_pd* domain, std::size_t size, std::uint8_t fill, int access)
    : bytes(size, fill), region{made(ibv_reg_mr(domain, bytes.data(), size, access))} {}

int post(ibv_qp* qp, Work work) {
  ibv_send_wr request{};
  request.wr_id = work.id;
  request.sg_list = work.local.data();
  request.num_sge = static_cast<int>(work.local.size());
  request.opcode = work.opcode;
  request.send_flags = work.flags;
  request.imm_data = htobe32(work.immediate);
  if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic = {work.remote_address, work.compare_or_add, work.swap, work.remote_key};
  } else {
    request.wr.rdma = {work.remote_address, work.remote_key};
  }
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(qp, &request, &refused);
  EXPECT_EQ(refused, error != 0 ? &request : nullptr);
  return error;
}

int post_receive(ibv_qp* qp, std::vector<ibv_sge> local, std::uint64_t id) {
  ibv_recv_wr request{id, nullptr, local.data(), static_cast<int>(local.size())};
  ibv_recv_wr* refused = nullptr;
  return qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &request, &refused) : ibv_post_recv(qp, &request, &refused);
}

int move_to(ibv_qp* qp, ibv_qp_state state) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  return ibv_modify_qp(qp, &attributes, IBV_QP_STATE);
}

ibv_qp_state state_of(ibv_qp* qp) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  must(ibv_query_qp(qp, &attributes, IBV_QP_STATE, &initial));
  return attributes.qp_state;
}

ibv_wc_status perform(ibv_qp* qp, Work work) {
  must(post(qp, std::move(work)));
  return await_completion(qp->send_cq).status;
}

Opened::Opened() : context{open_device()}, domain{made(ibv_alloc_pd(context))} {}

ibv_qp* Opened::make_queue_pair(const Wishes& wishes) const {
  ibv_qp_init_attr_ex wanted{};
  wanted.send_cq = wanted.recv_cq = made(ibv_create_cq(context, wishes.completions, nullptr, wishes.channel, 0));
  wanted.srq = wishes.shared;
  wanted.cap = {wishes.sends, 16, 4, 4, 128};
  wanted.qp_type = IBV_QPT_RC;
  wanted.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  wanted.pd = domain;
  wanted.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE;
  return made(ibv_create_qp_ex(context, &wanted));
}

void Opened::connect(ibv_qp* qp, std::uint32_t peer, const Wishes& wishes) const {
  ibv_qp_attr attributes{};
  attributes.port_num = attributes.ah_attr.port_num = attributes.ah_attr.is_global = 1;
  must(ibv_query_gid(context, 1, 0, &attributes.ah_attr.grh.dgid));
  attributes.qp_access_flags = static_cast<unsigned>(wishes.access);
  attributes.path_mtu = IBV_MTU_1024;
  attributes.dest_qp_num = peer;
  attributes.rq_psn = attributes.sq_psn = 0xff'fffe;
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 4;
  attributes.min_rnr_timer = 12;
  attributes.timeout = wishes.timeout;
  attributes.retry_cnt = attributes.rnr_retry = wishes.retries;
  const std::array<std::pair<ibv_qp_state, int>, 3> steps{
      {{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
       {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                         IBV_QP_MIN_RNR_TIMER},
       {IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC}}};
  for (const auto& [state, mask] : steps) {
    attributes.qp_state = state;
    must(ibv_modify_qp(qp, &attributes, mask | IBV_QP_STATE));
  }
}

std::pair<ibv_qp*, ibv_qp*> Opened::make_connection(const Wishes& wishes) const {
  ibv_qp* const first = make_queue_pair({});
  ibv_qp* const second = make_queue_pair(wishes);
  connect(first, second->qp_num, {});
  connect(second, first->qp_num, wishes);
  return {first, second};
}

ibv_event_type Opened::await_async_event() const {
  await_readable(context->async_fd);
  ibv_async_event event{};
  must(ibv_get_async_event(context, &event));
  ibv_ack_async_event(&event);
  return event.event_type;
}

}  // namespace weft::test
