// Each operation, between two queue pairs of one host.
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "tests/verbs/rig.hpp"

namespace weft::test {
namespace {

class Operations : public testing::Test, public Opened {
 protected:
  Operations() {
    std::tie(client, server) = make_connection({});
    std::iota(source.bytes.begin(), source.bytes.end(), std::uint8_t{1});
  }

  ibv_qp* client;
  ibv_qp* server;
  Buffer source{domain, 5000};
  Buffer target{domain, 5000};
};

TEST_F(Operations, SendGathersAndScatters) {
  must(post_receive(server, {target.part(4000, 1000), target.part(0, 4000)}, 77));
  EXPECT_EQ(perform(client, {.opcode = IBV_WR_SEND_WITH_IMM,
                             .local = {source.part(0, 1), source.part(1, 2999)},
                             .immediate = 0x01020304}),
            IBV_WC_SUCCESS);
  const ibv_wc got = await_completion(server->recv_cq);
  EXPECT_EQ(std::tuple(got.wr_id, got.opcode, got.byte_len, got.qp_num),
            std::tuple(77U, IBV_WC_RECV, 3000U, server->qp_num));
  EXPECT_EQ(std::pair(got.wc_flags, be32toh(got.imm_data)), std::pair(unsigned{IBV_WC_WITH_IMM}, 0x01020304U));
  EXPECT_EQ(std::memcmp(&target.bytes[4000], source.bytes.data(), 1000), 0);
  EXPECT_EQ(std::memcmp(target.bytes.data(), &source.bytes[1000], 2000), 0);
  EXPECT_EQ(target.bytes[2000], 0);
}

TEST_F(Operations, WriteThenReadGivesTheSameBytes) {
  const Buffer back{domain, 5000};
  must(post_receive(server, {}));
  must(post(client, {IBV_WR_RDMA_WRITE_WITH_IMM, {source.whole()}, target.address(), target.region->rkey, 0}));
  EXPECT_EQ(perform(client, {IBV_WR_RDMA_READ, {back.whole()}, target.address(), target.region->rkey}), IBV_WC_SUCCESS);
  EXPECT_EQ(back.bytes, source.bytes);
  const ibv_wc got = await_completion(server->recv_cq);
  EXPECT_EQ(std::pair(got.opcode, got.byte_len), std::pair(IBV_WC_RECV_RDMA_WITH_IMM, 5000U));
}

TEST_F(Operations, AtomicsGiveTheValueBefore) {
  const auto run = [&](ibv_wr_opcode opcode, std::uint64_t compare_or_add, std::uint64_t swap) {
    EXPECT_EQ(perform(client, {opcode,
                               {source.part(0, 8)},
                               target.address(),
                               target.region->rkey,
                               IBV_SEND_SIGNALED,
                               0,
                               0,
                               compare_or_add,
                               swap}),
              IBV_WC_SUCCESS);
    std::uint64_t before = 0;
    std::memcpy(&before, source.bytes.data(), sizeof before);
    return before;
  };
  EXPECT_EQ(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 5, 0), 0U);
  EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 4, 9), 5U);
  EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 5, 9), 5U);
  EXPECT_EQ(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 0), 9U);
}

TEST_F(Operations, InlineDataNeedsNoKeyAndIsCopiedWhenPosted) {
  std::string text = "first";
  const ibv_sge unregistered{reinterpret_cast<std::uintptr_t>(text.data()), 5, 0};
  // With no receive posted it is sent again and again, long after the text has changed.
  must(post(client, {.local = {unregistered}, .flags = IBV_SEND_INLINE}));
  text = "later";
  must(post_receive(server, {target.whole()}));
  EXPECT_EQ(await_completion(server->recv_cq).byte_len, 5U);
  EXPECT_EQ(std::string(target.bytes.begin(), target.bytes.begin() + 5), "first");
  EXPECT_EQ(post(client, {.local = {source.part(0, 129)}, .flags = IBV_SEND_INLINE}), EINVAL);
  EXPECT_EQ(perform(client, {.local = {unregistered}}), IBV_WC_LOC_PROT_ERR);
}

TEST_F(Operations, ABuiltBatchIsPostedWholeOrNotAtAll) {
  ibv_qp_ex* const builder = ibv_qp_to_qp_ex(client);
  const auto write = [&](std::size_t offset, std::size_t length) {
    ibv_wr_rdma_write(builder, target.region->rkey, target.address(offset));
    ibv_wr_set_inline_data(builder, source.bytes.data(), length);
  };
  builder->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_start(builder);
  write(0, 4);
  write(8, 500);
  EXPECT_EQ(ibv_wr_complete(builder), EINVAL);
  ibv_wr_start(builder);
  builder->wr_id = 5;
  write(16, 4);
  EXPECT_EQ(ibv_wr_complete(builder), 0);
  EXPECT_EQ(await_completion(client->send_cq).wr_id, 5U);
  EXPECT_EQ(std::pair(target.bytes[0], target.bytes[16]), (std::pair<std::uint8_t, std::uint8_t>{0, 1}));
}

TEST_F(Operations, ASharedQueueServesTwoAndWarnsWhenItRunsLow) {
  ibv_srq_init_attr wanted{nullptr, {4, 1, 0}};
  ibv_srq* const shared = made(ibv_create_srq(domain, &wanted));
  const std::array pairs{make_connection({.shared = shared}), make_connection({.shared = shared})};
  for (std::uint64_t id = 0; id < 4; ++id) must(post_receive(pairs[0].second, {target.whole()}, id));
  EXPECT_EQ(post_receive(pairs[0].second, {}), ENOMEM);
  ibv_srq_attr limit{0, 0, 2};
  must(ibv_modify_srq(shared, &limit, IBV_SRQ_LIMIT));

  for (std::uint64_t id = 0; id < 3; ++id) {
    EXPECT_FALSE(is_readable(context->async_fd));
    EXPECT_EQ(perform(pairs[id % 2].first, {.local = {source.whole()}}), IBV_WC_SUCCESS);
    EXPECT_EQ(await_completion(pairs[id % 2].second->recv_cq).wr_id, id);
  }
  EXPECT_EQ(await_async_event(), IBV_EVENT_SRQ_LIMIT_REACHED);
  must(move_to(pairs[0].second, IBV_QPS_ERR));
  EXPECT_EQ(await_async_event(), IBV_EVENT_QP_LAST_WQE_REACHED);
  EXPECT_EQ(ibv_destroy_srq(shared), EBUSY);
}

TEST_F(Operations, ASharedQueueTakesItsUnreadWarningWithIt) {
  ibv_srq_init_attr wanted{nullptr, {4, 1, 0}};
  ibv_srq* const shared = made(ibv_create_srq(domain, &wanted));
  const auto [sender, receiver] = make_connection({.shared = shared});
  must(post_receive(receiver, {target.whole()}));
  ibv_srq_attr limit{0, 0, 1};
  must(ibv_modify_srq(shared, &limit, IBV_SRQ_LIMIT));
  EXPECT_EQ(perform(sender, {.local = {source.whole()}}), IBV_WC_SUCCESS);
  await_readable(context->async_fd);

  must(ibv_destroy_qp(receiver));
  must(ibv_destroy_srq(shared));
  EXPECT_FALSE(is_readable(context->async_fd));
}

TEST_F(Operations, AChannelWakesForSolicitedSendsOnlyAndOnce) {
  ibv_comp_channel* const channel = made(ibv_create_comp_channel(context));
  const auto [sender, sleeper] = make_connection({.channel = channel});
  for (int count = 0; count < 3; ++count) must(post_receive(sleeper, {}));
  must(ibv_req_notify_cq(sleeper->recv_cq, 1));
  EXPECT_EQ(perform(sender, {}), IBV_WC_SUCCESS);
  EXPECT_FALSE(is_readable(channel->fd));
  for (int count = 0; count < 2; ++count) perform(sender, {.flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED});

  ibv_cq* woken = nullptr;
  void* own = nullptr;
  fcntl(channel->fd, F_SETFL, O_NONBLOCK);
  must(ibv_get_cq_event(channel, &woken, &own));
  EXPECT_EQ(woken, sleeper->recv_cq);
  ibv_ack_cq_events(woken, 1);
  EXPECT_EQ(ibv_get_cq_event(channel, &woken, &own), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST_F(Operations, TheQueuePairsOwnRightsAndDomainAreCheckedToo) {
  const auto [writer, read_only] = make_connection({.access = IBV_ACCESS_REMOTE_READ});
  EXPECT_EQ(perform(writer, {IBV_WR_RDMA_WRITE, {source.whole()}, target.address(), target.region->rkey}),
            IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(await_async_event(), IBV_EVENT_QP_ACCESS_ERR);
  EXPECT_EQ(state_of(read_only), IBV_QPS_ERR);

  const Buffer foreign{made(ibv_alloc_pd(context)), 5000};
  EXPECT_EQ(perform(client, {IBV_WR_RDMA_WRITE, {source.whole()}, foreign.address(), foreign.region->rkey}),
            IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(std::ranges::count(target.bytes, 0) + std::ranges::count(foreign.bytes, 0), 10'000);
}

TEST_F(Operations, ASendTooLongForItsBufferFailsBothEnds) {
  must(post_receive(server, {target.part(0, 10)}));
  EXPECT_EQ(perform(client, {.local = {source.part(0, 11)}}), IBV_WC_REM_INV_REQ_ERR);
  EXPECT_EQ(await_completion(server->recv_cq).status, IBV_WC_LOC_LEN_ERR);
  EXPECT_EQ(target.bytes[10], 0);
}

TEST_F(Operations, WorkOfNoBytesUsesNoKey) {
  const auto [from, to] = make_connection({.access = 0});
  const ibv_sge unusable{0, 1024, 0};
  const ibv_sge nothing{0, 0, 0};
  for (const ibv_wr_opcode opcode :
       {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ}) {
    for (const unsigned flags : {0U, unsigned{IBV_SEND_INLINE}}) {
      for (const std::size_t extents : {0, 2}) {
        SCOPED_TRACE(testing::Message{} << opcode << ' ' << flags << ' ' << extents);
        const bool takes_buffer = opcode != IBV_WR_RDMA_WRITE && opcode != IBV_WR_RDMA_READ;
        if (takes_buffer) must(post_receive(to, std::vector(extents, unusable)));
        ASSERT_EQ(perform(from, {opcode, std::vector(extents, nothing), 1, 0xbad, flags | IBV_SEND_SIGNALED}),
                  IBV_WC_SUCCESS);
        if (!takes_buffer) continue;
        const ibv_wc arrival = await_completion(to->recv_cq);
        EXPECT_EQ(std::pair(arrival.status, arrival.byte_len), std::pair(IBV_WC_SUCCESS, 0U));
      }
    }
  }
  EXPECT_EQ(ibv_dereg_mr(made(ibv_reg_mr(domain, nullptr, 0, every_access))), 0);
}

TEST_F(Operations, AKeyOutlivesAChangeOfRightsButNotItsRegion) {
  const Work write{IBV_WR_RDMA_WRITE, {source.part(0, 1)}, target.address(), target.region->rkey};
  must(ibv_rereg_mr(target.region, IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0,
                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
  EXPECT_EQ(perform(client, write), IBV_WC_SUCCESS);
  must(ibv_dereg_mr(target.region));
  target.region = made(ibv_reg_mr(domain, target.bytes.data(), target.bytes.size(), every_access));
  EXPECT_EQ(perform(client, write), IBV_WC_REM_ACCESS_ERR);
}

}  // namespace
}  // namespace weft::test
