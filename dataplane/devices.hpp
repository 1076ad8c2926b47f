#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dataplane/device.hpp"
#include "dataplane/doorbell.hpp"
#include "net/attachment.hpp"

// Opens each kind of port. What the user can mend is an InputError.
namespace weft {

// These two need no EAL.
/// The receive ring takes what it can use of `ring_memory`, and at least 512 KiB.
std::unique_ptr<Device> open_af_packet(const std::string& interface, Bytes ring_memory);
std::unique_ptr<Device> open_tap(const std::string& name, std::optional<std::size_t> mtu);

/// `link_changed` is rung when a guest comes or goes.
std::unique_ptr<Device> open_vhost(const Attachment& attachment, Doorbell& link_changed);

/// A port of one of DPDK's drivers: virtio, memif, pci or dpdk.
std::unique_ptr<Device> open_ethdev(const Attachment& attachment, PortId port, std::size_t wanted_mtu);

/// Readable when any interface in this network namespace changes. Read it empty with drain_link_monitor().
FileDescriptor open_link_monitor();
void drain_link_monitor(const FileDescriptor& monitor);

}  // namespace weft
