// What programs do around the verbs: fork, unmap, sleep and use threads.
#include <sys/mman.h>
#include <sys/wait.h>

#include <thread>

#include "tests/verbs/rig.hpp"

namespace weft::test {
namespace {

class Process : public testing::Test, public Opened {
 protected:
  static constexpr std::size_t page = 4096;

  static std::uint8_t* map() {
    return static_cast<std::uint8_t*>(mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }

  static int status_of_child(auto work) {
    const pid_t child = fork();
    if (child == 0) _exit(work());
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  ibv_wc_status reach(ibv_wr_opcode opcode, const ibv_mr* region) {
    return perform(make_connection({}).first,
                   {opcode, {local.whole()}, reinterpret_cast<std::uintptr_t>(region->addr), region->rkey});
  }

  Buffer local{domain, 64, 7};
};

TEST_F(Process, AnUnmappingThatFailsLeavesItsRegionAlone) {
  std::uint8_t* const place = map();
  const ibv_mr* const region = made(ibv_reg_mr(domain, place, page, every_access));
  ASSERT_EQ(munmap(place + 1, 1), -1);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(reach(IBV_WR_RDMA_WRITE, region), IBV_WC_SUCCESS);
  munmap(place, page);
}

TEST_F(Process, WhatIsLeftBetweenUnmappedPagesStillWorks) {
  auto* const place =
      static_cast<std::uint8_t*>(mmap(nullptr, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ibv_mr middle = *made(ibv_reg_mr(domain, place, 3 * page, every_access));
  middle.addr = place + page;
  for (const std::size_t offset : {std::size_t{0}, 2 * page}) munmap(place + offset, page);
  EXPECT_EQ(reach(IBV_WR_RDMA_WRITE, &middle), IBV_WC_SUCCESS);
  EXPECT_EQ(place[page], 7);
  munmap(place + page, page);
}

TEST_F(Process, MemoryThatGoesUnannouncedIsAnErrorAndNoCrash) {
  std::uint8_t* const place = map();
  const ibv_mr* const region = made(ibv_reg_mr(domain, place, page, every_access));
  mprotect(place, page, PROT_NONE);
  EXPECT_EQ(reach(IBV_WR_RDMA_WRITE, region), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(reach(IBV_WR_RDMA_READ, region), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(perform(make_connection({}).first, {.local = {{reinterpret_cast<std::uintptr_t>(place), 8, region->lkey}}}),
            IBV_WC_LOC_PROT_ERR);
  // The program's own faults are still its own.
  EXPECT_NE(status_of_child([&] { return *static_cast<volatile std::uint8_t*>(place); }), 0);
  munmap(place, page);
}

TEST_F(Process, AChildCannotDisturbItsParent) {
  const std::pair<ibv_qp*, ibv_qp*> ends = make_connection({});
  const Buffer target{domain, 64};
  const Work write{IBV_WR_RDMA_WRITE, {local.whole()}, target.address(), target.region->rkey};
  EXPECT_EQ(
      status_of_child([&] { return post(ends.first, write) == ENODEV && ibv_destroy_qp(ends.second) == 0 ? 0 : 1; }),
      0);
  local.bytes[0] = 8;  // its page is copied, which a card would not have followed
  EXPECT_EQ(perform(ends.first, write), IBV_WC_SUCCESS);
  EXPECT_EQ(target.bytes, local.bytes);
}

TEST_F(Process, AChildOpensADeviceOfItsOwn) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no thread after a fork";
#endif
  const auto use_own = [] {
    const Opened own;
    return perform(own.make_connection({}).first, {.opcode = IBV_WR_RDMA_WRITE});
  };
  EXPECT_EQ(status_of_child(use_own), 0);
}

TEST_F(Process, ALongWriteGoesOnWhileTheProgramSleeps) {
  ibv_comp_channel* const channel = made(ibv_create_comp_channel(context));
  const auto [server, client] = make_connection({.channel = channel});
  const Buffer from{domain, 3'000'000, 9};
  const Buffer to{domain, 3'000'000};
  // A spin that stops without a word must not leave the device waiting for it.
  ibv_wc none{};
  for (int polls = 0; polls < 100; ++polls) ibv_poll_cq(server->recv_cq, 1, &none);
  must(ibv_req_notify_cq(client->send_cq, 0));
  must(post(client, {IBV_WR_RDMA_WRITE, {from.whole()}, to.address(), to.region->rkey}));
  await_readable(channel->fd);
  EXPECT_EQ(await_completion(client->send_cq).status, IBV_WC_SUCCESS);
  EXPECT_TRUE(to.bytes == from.bytes);
}

TEST_F(Process, ThreadsAddToOneCounterAndLoseNothing) {
  const Buffer counter{domain, 8};
  const auto add = [&] {
    const Buffer before{domain, 8};
    ibv_qp* const qp = make_connection({}).first;
    for (int count = 0; count < 50; ++count) {
      EXPECT_EQ(perform(qp, {IBV_WR_ATOMIC_FETCH_AND_ADD,
                             {before.whole()},
                             counter.address(),
                             counter.region->rkey,
                             IBV_SEND_SIGNALED,
                             0,
                             0,
                             1}),
                IBV_WC_SUCCESS);
    }
  };
  {
    const std::array threads{std::jthread{add}, std::jthread{add}, std::jthread{add}, std::jthread{add}};
  }
  EXPECT_EQ(counter.bytes[0], 200);
}

}  // namespace
}  // namespace weft::test
