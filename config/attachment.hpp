#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "net/address.hpp"

namespace weft {

/// What a live port is plugged into: `KIND:TARGET[,OPTIONS]`.
struct Attachment {
  enum class Kind : std::uint8_t { af_packet, tap, vhost, virtio, memif, pci, dpdk };

  Kind kind = Kind::af_packet;
  std::string target;       // an interface, a socket's path, a PCI address or a DPDK device
  std::string options;      // the driver's options, separated by commas
  std::string representor;  // a representor of the PCI device, such as vf0

  /// A socket's path is taken from `folder`. Throws InputError.
  static Attachment parse(std::string_view text, std::string_view folder);

  /// Whether the options have this key, or this `key=value`.
  bool has_option(std::string_view option) const;
  /// Whether weft makes the socket, rather than connects to it.
  bool serves_socket() const;
  bool can_have_queues() const { return kind != Kind::af_packet && kind != Kind::tap && kind != Kind::memif; }
  bool has_socket() const { return kind == Kind::vhost || kind == Kind::virtio || kind == Kind::memif; }
  bool is_dpdk_driver() const { return kind != Kind::af_packet && kind != Kind::tap && kind != Kind::vhost; }

  bool operator==(const Attachment&) const = default;
};

std::string to_text(const Attachment& attachment);

/// What becomes of the pause frames that a neighbour sends to a device.
enum class PausesIn : std::uint8_t {
  passed_on,  // they reach weft
  taken,      // the NIC keeps them, and obeys them if something else has turned its PFC on
  ignored,    // the NIC keeps them, and nothing can turn its PFC on
};

/// What becomes of the pause frames that weft sends by a device.
enum class PausesOut : std::uint8_t { sent, unknown, dropped };

/// What a device says about itself, for the keys that a port leaves out.
struct DeviceFacts {
  std::optional<std::size_t> mtu;
  std::optional<MacAddress> mac;
  std::optional<std::size_t> max_rx_queues{};
  PausesIn pauses_in = PausesIn::passed_on;
  PausesOut pauses_out = PausesOut::sent;
  bool has_rss = false;  // without RSS, whoever sends to the device chooses the queue
  bool checks_udp_checksums = false;
  bool fills_udp_checksums = false;
  bool needs_one_thread = false;  // the driver cannot send on one thread while it receives on another
};

}  // namespace weft
