#pragma once

#include <string>
#include <vector>

#include "net/units.hpp"

namespace weft {

/// DPDK's runtime, set up to share nothing with other processes and to leave no files. It starts once in a process.
/// The calling thread becomes the main lcore and keeps its affinity, as do the threads that DPDK starts.
class Eal {
 public:
  struct Options {
    Bytes memory;
    bool for_dma = false;
    std::vector<std::string> pci_devices;  // as devargs; no others are touched
    std::vector<std::string> extra;        // the user's, which take the place of weft's where they overlap
    bool verbose = false;
  };

  explicit Eal(const Options& options);
  Eal(const Eal&) = delete;
  Eal& operator=(const Eal&) = delete;
  ~Eal();

  static bool has_hugepages();

 private:
  std::vector<std::string> arguments_;
};

/// Throws for one of DPDK's negative error numbers.
void require_dpdk(int status, const std::string& action);

}  // namespace weft
