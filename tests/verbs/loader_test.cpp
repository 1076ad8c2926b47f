// A program may find the verbs by dlopen, as NCCL and PyTorch do.
#include <dlfcn.h>

#include "tests/verbs/rig.hpp"

namespace weft::test {
namespace {

template <typename Function>
Function* verb_named(const char* name) {
  return reinterpret_cast<Function*>(made(dlsym(RTLD_DEFAULT, name)));
}

TEST(Loader, TheRealLibrariesHandlesGiveWeftsVerbs) {
  void* const verbs = made(dlopen("libibverbs.so.1", RTLD_NOW));
  void* const manager = made(dlopen("librdmacm.so.1", RTLD_NOW));
  EXPECT_EQ(dlsym(manager, "rdma_create_id"), dlsym(RTLD_DEFAULT, "rdma_create_id"));
  for (void* const found : {dlsym(verbs, "ibv_get_device_list"), dlvsym(verbs, "ibv_get_device_list", "IBVERBS_1.1")}) {
    ibv_device** const list = reinterpret_cast<ibv_device** (*)(int*)>(made(found))(nullptr);
    EXPECT_STREQ(ibv_get_device_name(made(list)[0]), "weft0");
    ibv_free_device_list(list);
  }
  EXPECT_NE(dlvsym(verbs, "ibv_event_type_str", "IBVERBS_1.1"), nullptr);
}

TEST(Loader, AVerbThatWouldReachTheRealLibraryIsMissing) {
  EXPECT_EQ(dlsym(made(dlopen("libibverbs.so.1", RTLD_NOW)), "ibv_cmd_alloc_pd"), nullptr);
  EXPECT_NE(dlerror(), nullptr);
}

// If the loader took weft's library for the caller, it would skip that library's munmap.
TEST(Loader, TheNextDefinitionIsTheOneAfterTheCaller) {
  Dl_info place{};
  ASSERT_NE(dladdr(made(dlsym(RTLD_NEXT, "shmdt")), &place), 0);
  EXPECT_NE(std::string_view{place.dli_fname}.find("libweft-verbs"), std::string_view::npos) << place.dli_fname;
}

TEST(Loader, TheNewerVerbsWorkOnWeftsObjects) {
  const Opened device;
  std::uint64_t hundreds_of_megabits = 0;
  must(verb_named<int(ibv_context*, std::uint32_t, std::uint64_t*)>("ibv_query_port_speed")(device.context, 1,
                                                                                            &hundreds_of_megabits));
  EXPECT_EQ(hundreds_of_megabits, 20);

  void* handle = nullptr;
  void* const start = verb_named<void*(ibv_pd*, std::size_t, void**)>("ibv_alloc_buf")(device.domain, 100, &handle);
  const auto register_part = verb_named<ibv_mr*(ibv_pd*, void*, void*, std::size_t, int)>("ibv_reg_buf_mr");
  EXPECT_EQ(register_part(device.domain, handle, start, 101, every_access), nullptr);
  ibv_mr* const region = made(register_part(device.domain, handle, start, 100, every_access));
  const Buffer local{device.domain, 100, 7};
  EXPECT_EQ(perform(device.make_connection({}).first,
                    {IBV_WR_RDMA_WRITE, {local.whole()}, reinterpret_cast<std::uintptr_t>(start), region->rkey}),
            IBV_WC_SUCCESS);
  EXPECT_EQ(std::memcmp(start, local.bytes.data(), 100), 0);
  must(ibv_dereg_mr(region));
  verb_named<void(void*)>("ibv_free_buf")(handle);

  EXPECT_EQ(verb_named<void*(ibv_context*, void*)>("ibv_alloc_dmah")(device.context, nullptr), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
}

}  // namespace
}  // namespace weft::test
