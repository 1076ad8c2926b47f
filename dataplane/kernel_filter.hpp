#pragma once

#include <string>

namespace weft {

/// While it lives, the kernel's own stack neither receives nor sends on an interface. Packet sockets still receive, and
/// those given to exempt() send.
///
/// It is an nftables table that belongs to this process, so the kernel removes it however the process ends. Nothing of
/// the interface itself is changed.
class KernelFilter {
 public:
  /// Throws InputError without the privilege, or on a kernel that has no such filter.
  explicit KernelFilter(int interface_index);
  KernelFilter(const KernelFilter&) = delete;
  KernelFilter& operator=(const KernelFilter&) = delete;
  ~KernelFilter();

  /// Lets a packet socket send through every such filter, another weft's too.
  static void exempt(int packet_socket);

 private:
  std::string table_;
};

}  // namespace weft
