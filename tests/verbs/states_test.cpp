// States, limits, and what is refused.
#include "tests/verbs/rig.hpp"

namespace weft::test {
namespace {

class States : public testing::Test, public Opened {};

TEST_F(States, OnlyTheLegalStepsAreTaken) {
  ibv_qp* const qp = make_queue_pair({});
  EXPECT_EQ(post_receive(qp, {}), EINVAL);
  EXPECT_EQ(post(qp, {}), EINVAL);
  EXPECT_EQ(move_to(qp, IBV_QPS_RTS), EINVAL);
  EXPECT_EQ(move_to(qp, IBV_QPS_INIT), EINVAL) << "without its port";
  EXPECT_EQ(state_of(qp), IBV_QPS_RESET);
  connect(qp, qp->qp_num, {});
  EXPECT_EQ(move_to(qp, IBV_QPS_SQD), EOPNOTSUPP);
  EXPECT_EQ(move_to(qp, IBV_QPS_RTR), EINVAL);
  EXPECT_EQ(state_of(qp), IBV_QPS_RTS);
}

TEST_F(States, AnErrorFlushesAllWorkAndAResetStartsAfresh) {
  const auto [client, server] = make_connection({});
  must(post(client, {.flags = 0, .id = 1}));
  must(post_receive(client, {}, 2));
  must(move_to(client, IBV_QPS_ERR));
  must(post(client, {.id = 3}));
  for (const std::uint64_t id : {1, 2, 3}) {
    const ibv_wc flushed = await_completion(client->send_cq);
    EXPECT_EQ(std::pair(flushed.wr_id, flushed.status), std::pair(id, IBV_WC_WR_FLUSH_ERR));
  }

  must(post(client, {.id = 4}));  // its completion goes with the reset
  must(move_to(client, IBV_QPS_RESET));
  connect(client, client->qp_num, {});
  must(post_receive(client, {}, 5));
  must(post(client, {.flags = 0}));
  const ibv_wc got = await_completion(client->recv_cq);
  EXPECT_EQ(std::pair(got.wr_id, got.status), std::pair(std::uint64_t{5}, IBV_WC_SUCCESS));
}

TEST_F(States, RetriesRunOut) {
  const auto [lazy, impatient] = make_connection({.timeout = 16, .retries = 1});
  EXPECT_EQ(perform(impatient, {}), IBV_WC_RNR_RETRY_EXC_ERR);

  const auto [gone, left] = make_connection({.timeout = 8, .retries = 1});
  must(ibv_destroy_qp(gone));
  EXPECT_EQ(perform(left, {}), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(state_of(left), IBV_QPS_ERR);
}

TEST_F(States, ASendQueueIsFullUntilACompletionIsPolled) {
  const auto [server, client] = make_connection({.sends = 2});
  must(post(client, {.opcode = IBV_WR_RDMA_WRITE, .flags = 0}));
  must(post(client, {.opcode = IBV_WR_RDMA_WRITE}));
  EXPECT_EQ(post(client, {.opcode = IBV_WR_RDMA_WRITE}), ENOMEM);
  await_completion(client->send_cq);
  for (int count = 0; count < 2; ++count) EXPECT_EQ(post(client, {.opcode = IBV_WR_RDMA_WRITE}), 0);
}

TEST_F(States, AnOverrunIsAnEvent) {
  const auto [server, client] = make_connection({.completions = 1});
  for (int count = 0; count < 2; ++count) must(post(client, {.opcode = IBV_WR_RDMA_WRITE}));
  EXPECT_EQ(await_async_event(), IBV_EVENT_CQ_ERR);
  std::array<ibv_wc, 2> got{};
  EXPECT_EQ(ibv_poll_cq(client->send_cq, 2, got.data()), 1);
  EXPECT_LT(ibv_poll_cq(client->send_cq, 2, got.data()), 0);
}

TEST_F(States, WhatIsInUseIsNotDestroyed) {
  ibv_qp* const qp = make_queue_pair({});
  ibv_cq* const queue = qp->send_cq;
  EXPECT_EQ(ibv_destroy_cq(queue), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(domain), EBUSY);
  EXPECT_EQ(ibv_destroy_qp(qp), 0);
  EXPECT_EQ(ibv_destroy_cq(queue), 0);
  EXPECT_EQ(ibv_dealloc_pd(domain), 0);
}

TEST_F(States, WhatIsUnsupportedSaysSo) {
  const auto errno_of = [](const void* object) { return object == nullptr ? errno : 0; };
  const auto [client, server] = make_connection({});
  for (const ibv_qp_type type : {IBV_QPT_RAW_PACKET, IBV_QPT_XRC_SEND}) {
    ibv_qp_init_attr wanted{nullptr, client->send_cq, client->send_cq, nullptr, {1, 1, 1, 1, 0}, type, 0};
    EXPECT_EQ(errno_of(ibv_create_qp(domain, &wanted)), EOPNOTSUPP);
  }
  int word = 0;
  const ibv_gid group{};
  EXPECT_EQ(errno_of(ibv_reg_mr(domain, &word, sizeof word, IBV_ACCESS_ON_DEMAND)), EOPNOTSUPP);
  EXPECT_EQ(errno_of(ibv_reg_mr(domain, &word, sizeof word, IBV_ACCESS_REMOTE_WRITE)), EINVAL);
  EXPECT_EQ(errno_of(ibv_reg_mr(domain, nullptr, 4096, 0)), EFAULT);
  EXPECT_EQ(ibv_attach_mcast(client, &group, 0), EOPNOTSUPP);
  EXPECT_EQ(post(client, {.opcode = IBV_WR_TSO}), EOPNOTSUPP);
}

}  // namespace
}  // namespace weft::test
