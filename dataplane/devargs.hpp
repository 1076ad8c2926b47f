#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/attachment.hpp"
#include "packet/packet.hpp"

// How an attachment is named to DPDK.
namespace weft {

/// The device's name and arguments. A PCI device's include its port's representor.
std::string devargs_for(const Attachment& attachment, PortId port, std::size_t rx_queues = 1);

/// The devargs that have the EAL probe each PCI device once, with the representors that its ports name.
std::vector<std::string> pci_devargs(std::span<const Attachment> attachments);

}  // namespace weft
