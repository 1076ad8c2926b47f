#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"

namespace weft {

/// Who else must be able to read packets where they lie.
enum class PacketReach : std::uint8_t {
  process,   // no one: every port copies
  back_end,  // a virtio port's far end, which maps the EAL's memory
  nic,       // a PCI device, by DMA, to which any memory can be mapped
  device,    // any driver: it may use DMA, or hand the EAL's memory on
};

/// The reach that serves two kinds of port.
constexpr PacketReach reach_for_both(PacketReach a, PacketReach b) {
  if (a == PacketReach::process || a == b) return b;
  return b == PacketReach::process ? a : PacketReach::device;
}

/// DPDK's runtime, set up to share nothing with other processes and to leave no files. It starts once in a process.
/// The calling thread becomes the main lcore and keeps its affinity, as do the threads that DPDK starts.
///
/// It ends with the process. rte_eal_cleanup() would unmap memory that the interrupt thread may still be reading.
class Eal {
 public:
  struct Options {
    Bytes own_memory;  // for DPDK's tables and rings
    Bytes packet_memory;
    PacketReach reach = PacketReach::process;
    std::vector<std::string> pci_devices;  // as devargs; no others are touched
    std::vector<std::string> extra;        // the user's arguments, which replace weft's where they overlap
    bool verbose = false;
  };

  explicit Eal(const Options& options);
  Eal(const Eal&) = delete;
  Eal& operator=(const Eal&) = delete;

  static bool has_hugepages();
  /// Whether the EAL has more pages than the kernel lets vfio map one by one, as DPDK does from 23.11.
  static bool may_have_too_many_pages();

 private:
  std::vector<std::string> arguments_;
};

/// Throws for one of DPDK's negative error numbers.
void require_dpdk(int status, const std::string& action);

}  // namespace weft
