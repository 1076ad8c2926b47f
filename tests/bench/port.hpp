// The benchmark programs' use of DPDK: the runtime, buffer pools and virtio-user ports.

#pragma once

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <cstdint>
#include <span>
#include <string>

#include "options.hpp"

namespace vhost_load {

/// Throws if `status` is one of DPDK's errors.
void require(int status, const std::string& action);

/// A buffer holds a whole frame and little more: on 4 KiB pages, spare room costs TLB misses.
rte_mempool* make_pool(const std::string& name, std::size_t frame_size, unsigned buffers = 2 * ring_size);

inline std::uint8_t* bytes_of(rte_mbuf* frame) { return rte_pktmbuf_mtod(frame, std::uint8_t*); }

/// DPDK on one core, with no hugepages, PCI devices or shared configuration.
class Runtime {
 public:
  explicit Runtime(unsigned core);
  Runtime(const Runtime&) = delete;
  ~Runtime();
};

/// A virtio-user port with one queue pair, attached to the switch's socket `name`.sock.
class Port {
 public:
  Port(const std::string& name, const Options& options);
  Port(const Port&) = delete;
  ~Port();

  std::span<rte_mbuf*> receive(std::span<rte_mbuf*> room) {
    return room.first(rte_eth_rx_burst(id_, 0, room.data(), room.size()));
  }

  /// Takes all the frames and returns how many fitted in the ring.
  std::size_t send(std::span<rte_mbuf*> frames) {
    const std::size_t sent = rte_eth_tx_burst(id_, 0, frames.data(), frames.size());
    if (sent < frames.size()) rte_pktmbuf_free_bulk(&frames[sent], frames.size() - sent);
    return sent;
  }

 private:
  std::uint16_t id_ = 0;
};

/// Takes a frame that is not part of the load. Answers it if it is an ARP request for the remote VTEP.
void answer_or_drop(Port& port, rte_mbuf* frame);

inline bool is_ipv4(rte_mbuf* frame) {
  return frame->data_len >= sizeof(rte_ether_hdr) &&
         rte_pktmbuf_mtod(frame, rte_ether_hdr*)->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4);
}

}  // namespace vhost_load
