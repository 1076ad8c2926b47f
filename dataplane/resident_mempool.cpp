#include "dataplane/resident_mempool.hpp"

#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>
#include <rte_vfio.h>
#include <sys/mman.h>

#include <filesystem>
#include <memory>
#include <span>

#include "os/log.hpp"

namespace weft {
namespace {

/// What DPDK is told that the pages' size is, and what the kernel can then use.
constexpr std::size_t dma_page = RTE_PGSIZE_2M;

bool has_vfio_device() {
  std::error_code ignored;
  const rte_devargs* device = nullptr;
  RTE_EAL_DEVARGS_FOREACH("pci", device) {
    if (std::filesystem::exists(std::string{"/sys/bus/pci/drivers/vfio-pci/"} + device->name, ignored)) return true;
  }
  return false;
}

/// A device uses the process's own addresses, and some IOMMUs have only 39 bits, so low ones are tried first.
void* map_at_low_address(std::size_t size) {
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS;
  constexpr std::uintptr_t step = 1ULL << 30;
  for (std::uintptr_t address = 8 * step; address + size <= 1ULL << 39; address += step) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is there yet
    void* memory =
        mmap(reinterpret_cast<void*>(address), size, PROT_READ | PROT_WRITE, flags | MAP_FIXED_NOREPLACE, -1, 0);
    if (memory != MAP_FAILED) return memory;
  }
  return mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, -1, 0);
}

/// Ordinary pages that the PCI devices can reach. A driver that works through the kernel's, as mlx5 does, maps a
/// pool's memory by itself.
std::span<char> map_for_dma(std::size_t min_size) {
  const std::size_t size = RTE_ALIGN_CEIL(min_size, dma_page);
  std::size_t mapped_size = size + dma_page;
  void* const mapped = map_at_low_address(mapped_size);
  if (mapped == MAP_FAILED) require_dpdk(-errno, "allocate packets");
  const auto unmap = [&](void* memory) { munmap(memory, size + dma_page); };
  std::unique_ptr<void, decltype(unmap)> unfinished{mapped, unmap};
  void* start = mapped;
  std::align(dma_page, size, start, mapped_size);
  madvise(start, size, MADV_HUGEPAGE);
  if (rte_extmem_register(start, size, nullptr, 0, dma_page) != 0) require_dpdk(-rte_errno, "allocate packets");
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  if (has_vfio_device() && rte_vfio_container_dma_map(RTE_VFIO_DEFAULT_CONTAINER_FD, address, address, size) != 0) {
    rte_extmem_unregister(start, size);
    throw std::runtime_error{fmt::format(
        "cannot map {} MiB of packets through vfio, which locks them in memory; raise ulimit -l", size >> 20)};
  }
  static_cast<void>(unfinished.release());  // NOLINT(bugprone-unused-return-value): it lasts as long as the process
  return {static_cast<char*>(start), size};
}

rte_mempool* create_in_ordinary_pages(const std::string& name, unsigned count, unsigned cache_size,
                                      std::uint16_t room) {
  std::unique_ptr<rte_mempool, decltype(&rte_mempool_free)> pool{
      rte_mempool_create_empty(name.c_str(), count, sizeof(rte_mbuf) + room, cache_size,
                               sizeof(rte_pktmbuf_pool_private), SOCKET_ID_ANY, 0),
      rte_mempool_free};
  if (!pool) require_dpdk(-rte_errno, "allocate packets");
  require_dpdk(rte_mempool_set_ops_byname(pool.get(), rte_mbuf_best_mempool_ops(), nullptr), "allocate packets");
  rte_pktmbuf_pool_init(pool.get(), nullptr);
  const std::size_t stride = pool->header_size + pool->elt_size + pool->trailer_size;
  const std::span<char> memory = map_for_dma(count * stride);
  require_dpdk(rte_mempool_populate_iova(pool.get(), memory.data(), reinterpret_cast<rte_iova_t>(memory.data()),
                                         memory.size(), nullptr, nullptr),
               "allocate packets");
  rte_mempool_obj_iter(pool.get(), rte_pktmbuf_init, nullptr);
  return pool.release();
}

}  // namespace

rte_mempool* create_resident_mbuf_pool(const std::string& name, unsigned count, unsigned cache_size, std::uint16_t room,
                                       PacketReach reach) {
  const bool any_pages_serve = reach == PacketReach::nic && rte_eal_iova_mode() == RTE_IOVA_VA;
  if (Eal::has_hugepages() || !any_pages_serve) {
    if (rte_mempool* pool = rte_pktmbuf_pool_create(name.c_str(), count, cache_size, 0, room, SOCKET_ID_ANY))
      return pool;
    if (!any_pages_serve) require_dpdk(-rte_errno, "allocate packets");
    log_debug("the hugepages have run out, so the pool {} has ordinary pages", name);
  }
  return create_in_ordinary_pages(name, count, cache_size, room);
}

}  // namespace weft
