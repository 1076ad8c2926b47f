#pragma once

#include <map>
#include <string_view>

#include "dataplane/kernel_filter.hpp"

namespace weft {

/// The kernel's interfaces that one of DPDK's af_packet, af_xdp and pcap drivers works on. While it lives, the kernel
/// is kept off them, as it is off an af_packet port.
class EthInterfaces {
 public:
  /// Takes those that the options of a started port name, and none for another driver.
  EthInterfaces(std::string_view driver, std::string_view options);

  bool is_promiscuous() const { return is_promiscuous_; }

 private:
  std::map<unsigned, KernelFilter> filters_;  // by the index of the interface
  bool is_promiscuous_ = false;
};

}  // namespace weft
