// An old key never reaches memory that was mapped since, and a window reaches only what it is bound to.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <fstream>
#include <functional>

#include "tests/verbs/rig.hpp"

namespace weft::test {
namespace {

constexpr std::size_t mapping_size = 1 << 16;

std::uint8_t* map_fresh(void* place = nullptr, int more = 0) {
  return static_cast<std::uint8_t*>(
      mmap(place, mapping_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | more, -1, 0));
}

class Memory : public testing::Test, public Opened {
 protected:
  /// Registers the memory, has `replace` put new memory there, and tries the old key.
  void expect_old_key_refused(void* place, const std::function<void()>& replace) {
    const auto address = reinterpret_cast<std::uintptr_t>(place);
    const ibv_mr* const region = made(ibv_reg_mr(domain, place, mapping_size, every_access));
    const Work write{IBV_WR_RDMA_WRITE, {local.whole()}, address, region->rkey};
    ibv_qp* const writer = make_connection({}).first;
    ibv_qp* const reader = make_connection({}).first;
    ASSERT_EQ(perform(writer, write), IBV_WC_SUCCESS);
    replace();
    *static_cast<volatile std::uint8_t*>(place) = 1;
    EXPECT_EQ(perform(writer, write), IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(perform(reader, {IBV_WR_RDMA_READ, {local.whole()}, address, region->rkey}), IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(*static_cast<volatile std::uint8_t*>(place), 1);

    const ibv_mr* const renewed = made(ibv_reg_mr(domain, place, mapping_size, every_access));
    EXPECT_EQ(perform(make_connection({}).first, {IBV_WR_RDMA_WRITE, {local.whole()}, address, renewed->rkey}),
              IBV_WC_SUCCESS);
    EXPECT_EQ(*static_cast<volatile std::uint8_t*>(place), 7);
  }

  Buffer local{domain, 64, 7};
};

TEST_F(Memory, IsGoneAfterMunmap) {
  std::uint8_t* const place = map_fresh();
  expect_old_key_refused(place, [&] {
    munmap(place, mapping_size);
    map_fresh(place, MAP_FIXED_NOREPLACE);
  });
}

TEST_F(Memory, IsGoneOnceItIsMappedOver) {
  std::uint8_t* const place = map_fresh();
  expect_old_key_refused(place, [&] { map_fresh(place, MAP_FIXED); });
}

// This is how free() and other parts of libc give memory back.
TEST_F(Memory, IsGoneAfterBareSystemCalls) {
  for (const bool unmaps_first : {true, false}) {
    std::uint8_t* const place = map_fresh();
    expect_old_key_refused(place, [&] {
      if (unmaps_first) syscall(SYS_munmap, place, mapping_size);
      syscall(SYS_mmap, place, mapping_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    });
  }
}

TEST_F(Memory, IsGoneOnceItHasMovedOrOtherMemoryHasMovedOntoIt) {
  std::uint8_t* const first = map_fresh();
  expect_old_key_refused(first, [&] {
    syscall(SYS_mremap, first, mapping_size, mapping_size, MREMAP_MAYMOVE | MREMAP_FIXED, map_fresh());
    map_fresh(first, MAP_FIXED_NOREPLACE);
  });
  std::uint8_t* const second = map_fresh();
  expect_old_key_refused(
      second, [&] { mremap(map_fresh(), mapping_size, mapping_size, MREMAP_MAYMOVE | MREMAP_FIXED, second); });
}

// This is how jemalloc and tcmalloc give memory back. A card would keep the old pages.
TEST_F(Memory, IsGoneOnceItsPagesAreDiscarded) {
  std::uint8_t* const place = map_fresh();
  expect_old_key_refused(place, [&] { madvise(place, mapping_size, MADV_DONTNEED); });
}

TEST_F(Memory, IsGoneOnceTheHeapHasShrunk) {
  const auto size = static_cast<std::intptr_t>(mapping_size);
  sbrk(size - reinterpret_cast<std::intptr_t>(sbrk(0)) % size);
  void* const place = sbrk(size);
  const ibv_mr* const region = made(ibv_reg_mr(domain, place, mapping_size, every_access));
  if (sbrk(0) != static_cast<char*>(place) + size) GTEST_SKIP() << "malloc has grown the heap meanwhile";
  sbrk(-size);
  ASSERT_EQ(sbrk(size), place);
  const Work write{IBV_WR_RDMA_WRITE, {local.whole()}, reinterpret_cast<std::uintptr_t>(place), region->rkey};
  EXPECT_EQ(perform(make_connection({}).first, write), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(*static_cast<std::uint8_t*>(place), 0);
}

TEST_F(Memory, IsGoneOnceASharedSegmentIsDetachedOrAttachedOverIt) {
  for (const bool is_bare : {false, true}) {
    const int segment = shmget(IPC_PRIVATE, mapping_size, 0600);
    void* const kept = shmat(segment, nullptr, 0);
    shmctl(segment, IPC_RMID, nullptr);
    void* const place = shmat(segment, nullptr, 0);
    expect_old_key_refused(place, [&] {
      must(is_bare ? static_cast<int>(syscall(SYS_shmdt, place)) : shmdt(place));
      map_fresh(place, MAP_FIXED_NOREPLACE);
    });
    expect_old_key_refused(place, [&] {
      EXPECT_EQ(is_bare ? reinterpret_cast<void*>(syscall(SYS_shmat, segment, place, SHM_REMAP))
                        : shmat(segment, place, SHM_REMAP),
                place);
    });
    shmdt(kept);
  }
}

TEST_F(Memory, InManyScatteredRegionsLeavesTheProgramItsMappingsAndIsStillWatched) {
  constexpr std::size_t count = 12'000;
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* const pages =
      static_cast<std::uint8_t*>(mmap(nullptr, 2 * count * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::vector<ibv_mr*> regions;
  regions.reserve(count);
  for (std::size_t index = 0; index < count; ++index)
    regions.push_back(made(ibv_reg_mr(domain, pages + 2 * index * page, page, 0)));
  std::ifstream maps{"/proc/self/maps"};
  EXPECT_LT(std::count(std::istreambuf_iterator<char>{maps}, {}, '\n'), 10'000);

  std::uint8_t* const place = map_fresh();
  expect_old_key_refused(place, [&] {
    syscall(SYS_mmap, place, mapping_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  });
  for (ibv_mr* region : regions) must(ibv_dereg_mr(region));
  munmap(pages, 2 * count * page);
}

TEST_F(Memory, IsGoneOnceAFilesPagesAreMappedOver) {
  const int file = memfd_create("registered", MFD_CLOEXEC);
  must(ftruncate(file, mapping_size));
  void* const place = mmap(nullptr, mapping_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  expect_old_key_refused(place, [&] { map_fresh(place, MAP_FIXED); });
}

class Windows : public testing::Test, public Opened {
 protected:
  static constexpr std::size_t start = 16;
  static constexpr std::size_t length = 32;

  ibv_mw_bind_info middle(unsigned access = IBV_ACCESS_REMOTE_WRITE) const {
    return {target.region, target.address(start), length, access};
  }

  static ibv_wc_status bind_type_2(ibv_qp* qp, ibv_mw* window, std::uint32_t key, const ibv_mw_bind_info& place) {
    ibv_send_wr request{};
    request.opcode = IBV_WR_BIND_MW;
    request.send_flags = IBV_SEND_SIGNALED;
    request.bind_mw = {window, key, place};
    ibv_send_wr* refused = nullptr;
    must(ibv_post_send(qp, &request, &refused));
    return await_completion(qp->send_cq).status;
  }

  ibv_wc_status write(ibv_qp* qp, std::uint32_t key, std::size_t offset = start) const {
    return perform(qp, {IBV_WR_RDMA_WRITE, {local.whole()}, target.address(offset), key});
  }

  Buffer local{domain, length, 7};
  Buffer target{domain, 64, 0, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND};
};

TEST_F(Windows, Type1OpensOnlyItsPartAndItsRightsUntilItIsBoundAgain) {
  ibv_qp* const binder = make_connection({}).first;
  ibv_mw* const window = made(ibv_alloc_mw(domain, IBV_MW_TYPE_1));
  const auto bind = [&] {
    ibv_mw_bind wanted{0, IBV_SEND_SIGNALED, middle()};
    must(ibv_bind_mw(binder, window, &wanted));
    EXPECT_EQ(await_completion(binder->send_cq).opcode, IBV_WC_BIND_MW);
    return window->rkey;
  };
  const std::uint32_t key = bind();
  EXPECT_EQ(write(make_connection({}).first, key), IBV_WC_SUCCESS);
  EXPECT_EQ(write(make_connection({}).first, key, start + 1), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(make_connection({}).first, key, start - 1), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(perform(make_connection({}).first, {IBV_WR_RDMA_READ, {local.whole()}, target.address(start), key}),
            IBV_WC_REM_ACCESS_ERR);
  std::vector<std::uint8_t> expected(64);
  std::fill_n(expected.begin() + start, length, 7);
  EXPECT_EQ(target.bytes, expected);

  EXPECT_EQ(ibv_dereg_mr(target.region), EBUSY);
  const std::uint32_t next = bind();
  EXPECT_EQ(write(make_connection({}).first, key), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(write(make_connection({}).first, next), IBV_WC_SUCCESS);
  must(ibv_dealloc_mw(window));
  EXPECT_EQ(write(make_connection({}).first, next), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(Windows, Type2BelongsToItsQueuePairAndEitherEndInvalidatesIt) {
  for (const ibv_wr_opcode invalidation : {IBV_WR_LOCAL_INV, IBV_WR_SEND_WITH_INV}) {
    const auto [client, server] = make_connection({});
    ibv_mw* const window = made(ibv_alloc_mw(domain, IBV_MW_TYPE_2));
    const std::uint32_t key = ibv_inc_rkey(window->rkey);
    ASSERT_EQ(bind_type_2(server, window, key, middle()), IBV_WC_SUCCESS);
    EXPECT_EQ(write(client, key), IBV_WC_SUCCESS);
    EXPECT_EQ(write(make_connection({}).first, key), IBV_WC_REM_ACCESS_ERR);

    must(post_receive(server, {}));
    const bool by_peer = invalidation == IBV_WR_SEND_WITH_INV;
    // The key shares its field with the immediate, but is in the host's byte order.
    EXPECT_EQ(perform(by_peer ? client : server, {.opcode = invalidation, .immediate = be32toh(key)}), IBV_WC_SUCCESS);
    if (by_peer) {
      const ibv_wc told = await_completion(server->recv_cq);
      EXPECT_EQ(std::pair(told.wc_flags, told.invalidated_rkey), std::pair(unsigned{IBV_WC_WITH_INV}, key));
    }
    EXPECT_EQ(write(client, key), IBV_WC_REM_ACCESS_ERR);
    must(ibv_dealloc_mw(window));
  }
}

TEST_F(Windows, NeedARegionThatAllowsThem) {
  const Buffer plain{domain, 64};
  ibv_mw* const window = made(ibv_alloc_mw(domain, IBV_MW_TYPE_2));
  const std::uint32_t key = ibv_inc_rkey(window->rkey);
  for (const ibv_mw_bind_info place : {ibv_mw_bind_info{plain.region, plain.address(), 8, IBV_ACCESS_REMOTE_READ},
                                       {target.region, target.address(60), 8, IBV_ACCESS_REMOTE_READ}})
    EXPECT_EQ(bind_type_2(make_connection({}).first, window, key, place), IBV_WC_MW_BIND_ERR);
}

TEST_F(Windows, APeerCannotInvalidateARegion) {
  const auto [client, server] = make_connection({});
  must(post_receive(server, {}));
  EXPECT_EQ(perform(client, {.opcode = IBV_WR_SEND_WITH_INV, .immediate = be32toh(local.region->rkey)}),
            IBV_WC_REM_INV_REQ_ERR);
}

}  // namespace
}  // namespace weft::test
