#pragma once

#include <rte_ethdev.h>

#include <cstdint>

#include "config/attachment.hpp"

// What weft asks a DPDK device to do for it. A NIC does the two things that cost most in software: spreading flows
// over queues, and the checksum over a tunnel's whole payload.
namespace weft {

/// Fills in the offloads that the device has and weft can use.
void note_offloads(const rte_eth_dev_info& device, DeviceFacts& facts);

void ask_for_offloads(const rte_eth_dev_info& device, std::size_t rx_queues, rte_eth_conf& config);

/// Turns a driver's status of a frame's checksums into what Packet::udp_checksum_is_verified() reads.
void read_checksum_status(rte_mbuf& frame);

/// Describes the headers of a frame whose checksum was left to the device. Returns whether it is one.
bool describe_for_checksum(rte_mbuf& frame);

}  // namespace weft
