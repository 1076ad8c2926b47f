#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"

namespace weft {

/// Who else must be able to read packets where they lie.
enum class PacketReach : std::uint8_t {
  process,   // no one: every port copies
  back_end,  // a virtio port's far end, which maps the EAL's memory
  device,    // a driver that may use DMA
};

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

 private:
  std::vector<std::string> arguments_;
};

/// Throws for one of DPDK's negative error numbers.
void require_dpdk(int status, const std::string& action);

}  // namespace weft
