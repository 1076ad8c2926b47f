#include "dataplane/lazy_mempool.hpp"

#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_memzone.h>
#include <rte_ring.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <new>

#include "dataplane/eal.hpp"

namespace weft {
namespace {

constexpr const char* driver_name = "weft_lazy";

/// A ring touches all its pages in time, however little it holds. So the ring that fits every mbuf is a last resort.
constexpr unsigned small_ring_slots = 16384;

/// Lies at the start of a pool's memory, and the mbufs and their rings follow it.
struct alignas(RTE_CACHE_LINE_SIZE) Store {
  std::array<rte_ring*, 2> returned;  // the small one first
  std::atomic<unsigned> made;
};

Store& store_of(const rte_mempool* pool) { return *static_cast<Store*>(pool->pool_data); }
std::size_t stride_of(const rte_mempool* pool) { return pool->header_size + pool->elt_size + pool->trailer_size; }

void* make_mbuf(rte_mempool* pool, unsigned index) {
  auto* object = reinterpret_cast<std::uint8_t*>(&store_of(pool) + 1) + index * stride_of(pool) + pool->header_size;
  rte_mempool_objhdr* header = rte_mempool_get_header(object);
  header->mp = pool;
  header->iova = reinterpret_cast<rte_iova_t>(object);
  rte_pktmbuf_init(pool, nullptr, object, index);
  return object;
}

int take(rte_mempool* pool, void** objects, unsigned count) {
  Store& store = store_of(pool);
  for (rte_ring* ring : store.returned) {
    if (rte_ring_mc_dequeue_bulk(ring, objects, count, nullptr) == count) return 0;
  }
  unsigned first = store.made.load(std::memory_order_relaxed);
  do {
    if (first + count > pool->size) return -ENOBUFS;
  } while (!store.made.compare_exchange_weak(first, first + count, std::memory_order_relaxed));
  for (unsigned i = 0; i < count; ++i) objects[i] = make_mbuf(pool, first + i);
  return 0;
}

int give_back(rte_mempool* pool, void* const* objects, unsigned count) {
  for (rte_ring* ring : store_of(pool).returned) {
    if (rte_ring_mp_enqueue_bulk(ring, objects, count, nullptr) == count) return 0;
  }
  return -ENOBUFS;
}

unsigned available(const rte_mempool* pool) {
  const Store& store = store_of(pool);
  return rte_ring_count(store.returned[0]) + rte_ring_count(store.returned[1]) + pool->size -
         store.made.load(std::memory_order_relaxed);
}

int register_driver() {
  rte_mempool_ops ops{};
  rte_strlcpy(ops.name, driver_name, sizeof ops.name);
  ops.alloc = [](rte_mempool* /*pool*/) { return 0; };
  ops.enqueue = give_back;
  ops.dequeue = take;
  ops.get_count = available;
  return rte_mempool_register_ops(&ops);
}

template <typename Object>
Object* required(Object* object, const std::string& name) {
  if (object == nullptr) require_dpdk(-rte_errno, "allocate the " + name + " packet pool");
  return object;
}

std::uint8_t* reserve(const std::string& name, std::size_t size, PacketReach reach) {
  if (reach != PacketReach::process) {
    return static_cast<std::uint8_t*>(required(rte_memzone_reserve(name.c_str(), size, SOCKET_ID_ANY, 0), name)->addr);
  }
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) require_dpdk(-errno, "allocate the " + name + " packet pool");
  return static_cast<std::uint8_t*>(memory);
}

std::size_t ring_size(unsigned slots) { return static_cast<std::size_t>(rte_ring_get_memsize(slots)); }

rte_ring* make_ring(std::uint8_t* memory, const std::string& name, unsigned slots) {
  auto* ring = reinterpret_cast<rte_ring*>(memory);
  require_dpdk(rte_ring_init(ring, name.c_str(), slots, 0), "set up the packet pool's ring");
  return ring;
}

}  // namespace

rte_mempool* create_lazy_mbuf_pool(const std::string& name, unsigned count, unsigned cache_size, std::uint16_t room,
                                   PacketReach reach) {
  static const int registered = register_driver();
  require_dpdk(registered, "register the packet pool's driver");
  rte_mempool* pool = required(rte_mempool_create_empty(name.c_str(), count, sizeof(rte_mbuf) + room, cache_size,
                                                        sizeof(rte_pktmbuf_pool_private), SOCKET_ID_ANY, 0),
                               name);
  std::unique_ptr<rte_mempool, decltype(&rte_mempool_free)> unfinished{pool, rte_mempool_free};
  const std::size_t mbufs_size = sizeof(Store) + count * stride_of(pool);
  const unsigned ring_slots = std::bit_ceil(count + 1);
  std::uint8_t* memory = reserve(name, mbufs_size + ring_size(small_ring_slots) + ring_size(ring_slots), reach);
  const std::array returned{make_ring(memory + mbufs_size, name, small_ring_slots),
                            make_ring(memory + mbufs_size + ring_size(small_ring_slots), name, ring_slots)};
  require_dpdk(rte_mempool_set_ops_byname(pool, driver_name, nullptr), "choose the packet pool's driver");
  pool->pool_data = new (memory) Store{returned, 0};
  pool->populated_size = count;
  rte_pktmbuf_pool_init(pool, nullptr);
  return unfinished.release();
}

}  // namespace weft
