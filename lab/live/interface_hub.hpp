#pragma once

#include <string>

#include "os/netlink.hpp"
#include "os/process.hpp"
#include "verbs/hub/hub.hpp"

namespace weft {

/// Joins verbs programs to one of the machine's Ethernet interfaces, beside the kernel's own traffic.
class InterfaceHub final : private nic::FrameSink {
 public:
  /// Completes the settings with the interface's MAC address and MTU. Throws InputError.
  InterfaceHub(const std::string& interface, const verbs::PortSettings& settings, const std::string& hub_name);

  /// Serves until the owner has ended and no program uses the hub any more.
  void run(const Process& owner);

 private:
  ByteSpan claim(std::size_t size) override { return claimed_ = ByteSpan{frame_}.first(size); }
  void receive();
  void transmit(Time now);

  Netlink kernel_;
  verbs::PortSettings settings_;
  FileDescriptor sender_;
  FileDescriptor receiver_;
  std::vector<FileDescriptor> port_holders_;
  Poller poller_;
  verbs::LinkClock clock_;
  verbs::Hub hub_;
  Time link_free_at_{};
  std::array<std::uint8_t, max_frame_size> frame_{};
  ByteSpan claimed_;
};

}  // namespace weft
