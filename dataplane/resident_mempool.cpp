#include "dataplane/resident_mempool.hpp"

#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_vfio.h>
#include <sys/mman.h>

#include <filesystem>
#include <memory>
#include <vector>

#include "os/log.hpp"

namespace weft {
namespace {

/// What DPDK is told that the pages' size is, and what the kernel can then use.
constexpr std::size_t dma_page = RTE_PGSIZE_2M;
constexpr const char* heap_name = "weft_packets";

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

/// Adds ordinary pages that the PCI devices can reach to a heap of their own, and gives DPDK's socket id for that heap.
/// A driver that works through the kernel's, as mlx5 does, maps a pool's memory by itself.
int add_ordinary_pages(std::size_t min_size) {
  const std::size_t size = RTE_ALIGN_CEIL(min_size, dma_page);
  std::size_t mapped_size = size + dma_page;
  void* start = map_at_low_address(mapped_size);
  if (start == MAP_FAILED) require_dpdk(-errno, "allocate packets");
  const auto unmap = [&](void* memory) { munmap(memory, size + dma_page); };
  std::unique_ptr<void, decltype(unmap)> unfinished{start, unmap};
  std::align(dma_page, size, start, mapped_size);
  madvise(start, size, MADV_HUGEPAGE);

  const auto address = reinterpret_cast<std::uintptr_t>(start);
  std::vector<rte_iova_t> pages;
  for (std::size_t offset = 0; offset < size; offset += dma_page) pages.push_back(address + offset);
  if ((rte_malloc_heap_get_socket(heap_name) < 0 && rte_malloc_heap_create(heap_name) != 0) ||
      rte_malloc_heap_memory_add(heap_name, start, size, pages.data(), pages.size(), dma_page) != 0)
    require_dpdk(-rte_errno, "allocate packets");
  // DPDK maps a heap's new memory only if the EAL has hugepages, and never says whether it could.
  if (has_vfio_device() && rte_vfio_container_dma_map(RTE_VFIO_DEFAULT_CONTAINER_FD, address, address, size) != 0) {
    rte_malloc_heap_memory_remove(heap_name, start, size);
    throw std::runtime_error{
        fmt::format("cannot map {} MiB of packets through vfio, which locks them; raise ulimit -l", size >> 20)};
  }
  static_cast<void>(unfinished.release());  // NOLINT(bugprone-unused-return-value): it lasts as long as the process
  return rte_malloc_heap_get_socket(heap_name);
}

/// A pool has a cache for each lcore and a ring of up to twice its size, and no mbuf lies across two pages.
std::size_t memory_for_pool(unsigned count, std::uint16_t room) {
  const std::size_t mbufs_in_page = dma_page / rte_mempool_calc_obj_size(sizeof(rte_mbuf) + room, 0, nullptr);
  return RTE_MAX_LCORE * sizeof(rte_mempool_cache) + 2 * sizeof(void*) * count + (count / mbufs_in_page + 3) * dma_page;
}

}  // namespace

rte_mempool* create_resident_mbuf_pool(const std::string& name, unsigned count, unsigned cache_size, std::uint16_t room,
                                       PacketReach reach) {
  const auto create_on = [&](int socket) {
    return rte_pktmbuf_pool_create(name.c_str(), count, cache_size, 0, room, socket);
  };
  const bool any_pages_serve = reach == PacketReach::nic && rte_eal_iova_mode() == RTE_IOVA_VA;
  rte_mempool* pool = Eal::has_hugepages() || !any_pages_serve ? create_on(SOCKET_ID_ANY) : nullptr;
  if (pool == nullptr && any_pages_serve) {
    log_debug("the packet pool {} has ordinary pages", name);
    pool = create_on(add_ordinary_pages(memory_for_pool(count, room)));
  }
  if (pool == nullptr) require_dpdk(-rte_errno, "allocate packets");
  return pool;
}

}  // namespace weft
