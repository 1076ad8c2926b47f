#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/attachment.hpp"
#include "dataplane/device.hpp"
#include "os/doorbell.hpp"

// Opens each kind of port. A failure that the user can mend is an InputError.
namespace weft {

// af_packet and tap ports need no EAL.
/// The receive ring takes what it can use of `ring_memory`, and at least 512 KiB.
std::unique_ptr<Device> open_af_packet(const Attachment& attachment, Bytes ring_memory);
std::unique_ptr<Device> open_tap(const Attachment& attachment, std::optional<std::size_t> mtu);

/// `link_changed` is rung when a guest comes or goes. A guest may have several queue pairs if `rx_queues` is over one.
std::unique_ptr<Device> open_vhost(const Attachment& attachment, std::size_t rx_queues, Doorbell& link_changed);

/// A port of one of DPDK's drivers: virtio, memif, pci or dpdk.
std::unique_ptr<Device> open_ethdev(const Attachment& attachment, PortId port, std::size_t wanted_mtu,
                                    std::size_t rx_queues);

}  // namespace weft
