// The verbs that rdma-core has gained since version 44. Each has a name of its own here, so that it builds with old
// headers and new.

#include <sys/mman.h>

#include "verbs/abi/calls.hpp"

namespace weft::verbs {

/// struct ibv_mr_init_attr.
struct RegionAttributes {
  enum Given : std::uint64_t { with_iova = 1 << 0, with_address = 1 << 1, with_buffer = 1 << 5 };

  std::size_t length;
  int access;
  std::uint64_t given;
  std::uint64_t iova;
  void* address;
};

/// struct ibv_buf, which programs do not look into.
struct AllocatedBuffer {
  void* start;
  std::size_t size;
};

int query_port_speed(ibv_context* context, std::uint32_t port, std::uint64_t* speed) asm("ibv_query_port_speed");
ibv_mr* register_by_attributes(ibv_pd* domain, RegionAttributes* wanted) asm("ibv_reg_mr_ex");
void* allocate_buffer(ibv_pd* domain, std::size_t size, AllocatedBuffer** buffer) asm("ibv_alloc_buf");
void free_buffer(AllocatedBuffer* buffer) asm("ibv_free_buf");
ibv_mr* register_buffer(ibv_pd* domain, AllocatedBuffer* buffer, void* start, std::size_t length,
                        int access) asm("ibv_reg_buf_mr");

int query_port_speed(ibv_context* context, std::uint32_t port, std::uint64_t* speed) {
  constexpr std::int64_t unit = mbps(100).bits_per_second;
  return error_of(locking(context, [&](Context& own) {
    require(port == the_port);
    const std::int64_t bits_per_second = own.device.is_up() ? own.device.settings().speed.bits_per_second : 0;
    *speed = static_cast<std::uint64_t>((bits_per_second + unit - 1) / unit);
  }));
}

ibv_mr* register_by_attributes(ibv_pd* domain, RegionAttributes* wanted) {
  using enum RegionAttributes::Given;
  const auto check = [&] {
    require((wanted->given & ~(with_iova | with_address | with_buffer)) == 0, EOPNOTSUPP);
    require((wanted->given & with_address) != 0);
  };
  if (error_of(check) != 0) return nullptr;
  const std::uint64_t iova =
      (wanted->given & with_iova) != 0 ? wanted->iova : reinterpret_cast<std::uintptr_t>(wanted->address);
  return ibv_reg_mr_iova2(domain, wanted->address, wanted->length, iova, static_cast<unsigned>(wanted->access));
}

void* allocate_buffer(ibv_pd* /*domain*/, std::size_t size, AllocatedBuffer** buffer) {
  return null_on_error([&] {
    auto made = std::make_unique<AllocatedBuffer>(nullptr, size);
    made->start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(made->start != MAP_FAILED, errno);
    return (*buffer = made.release())->start;
  });
}

void free_buffer(AllocatedBuffer* buffer) {
  const std::unique_ptr<AllocatedBuffer> own{buffer};
  if (own) munmap(own->start, own->size);
}

ibv_mr* register_buffer(ibv_pd* domain, AllocatedBuffer* buffer, void* start, std::size_t length, int access) {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(buffer->start);
  if (error_of([&] { require(offset <= buffer->size && length <= buffer->size - offset); }) != 0) return nullptr;
  return ibv_reg_mr_iova2(domain, start, length, address, static_cast<unsigned>(access));
}

}  // namespace weft::verbs
