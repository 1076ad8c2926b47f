#include "dataplane/ethdev_queues.hpp"

#include "dataplane/nic_offloads.hpp"

namespace weft {
namespace {

constexpr std::uint16_t usual_ring_size = 1024;
/// For a NIC whose backlog only the ring's size can limit. Drivers free descriptors by 32, and want a few such batches.
constexpr std::uint16_t short_ring_size = 128;
constexpr auto any_socket = static_cast<unsigned>(SOCKET_ID_ANY);

}  // namespace

int EthRxQueue::set_up(std::uint16_t port, rte_mempool* pool) {
  port_ = port;
  std::uint16_t size = usual_ring_size;
  if (const int status = rte_eth_dev_adjust_nb_rx_tx_desc(port_, &size, nullptr); status != 0) return status;
  return rte_eth_rx_queue_setup(port_, index_, size, any_socket, nullptr, pool);
}

void EthRxQueue::receive(Burst& burst, std::size_t max_frames) {
  const DeviceGate::Pass pass{gate_, index_};
  if (!pass) return;
  burst.adopt(rte_eth_rx_burst(port_, index_, burst.end(), max_frames));
  for (rte_mbuf* frame : burst.mbufs()) {
    // A frame that cannot be joined is longer than the MTU, and the pipeline drops it as such.
    static_cast<void>(rte_pktmbuf_linearize(frame));
    read_checksum_status(*frame);
  }
}

int EthTxQueue::set_up(std::uint16_t port, const rte_eth_dev_info& info, std::uint64_t offloads) {
  port_ = port;
  sends_pieces_ = (offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0;
  fills_checksums_ = (offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0;
  if (nic_ == nullptr || !nic_->driver().has_wire) return set_up_ring(usual_ring_size, nullptr);
  switch (nic_->driver().tx_status) {
    case TxStatus::by_position: {
      // Every frame asks for a report. With a higher threshold, the driver looks at descriptors that did not ask.
      rte_eth_txconf settings = info.default_txconf;
      settings.tx_rs_thresh = 1;
      settings.tx_thresh.wthresh = 0;
      // A NIC may hold its reports back until they fill a cache line, which four do, and a frame may take four more.
      backlog_.emplace(8);
      return set_up_ring(usual_ring_size, &settings);
    }
    case TxStatus::by_count:
      // One batch is on the wire while the report of the one before comes back.
      backlog_.emplace(2 * 32);
      return set_up_ring(usual_ring_size, nullptr);
    case TxStatus::unusable: break;
  }
  // A driver's default thresholds may not fit a short ring.
  return set_up_ring(short_ring_size, nullptr) == 0 ? 0 : set_up_ring(usual_ring_size, nullptr);
}

int EthTxQueue::set_up_ring(std::uint16_t size, const rte_eth_txconf* settings) {
  ring_size_ = size;
  if (const int status = rte_eth_dev_adjust_nb_rx_tx_desc(port_, nullptr, &ring_size_); status != 0) return status;
  return rte_eth_tx_queue_setup(port_, index_, ring_size_, any_socket, settings);
}

void EthTxQueue::transmit(Burst& burst, DropCounts& losses) {
  const DeviceGate::Pass pass{gate_, place_at_gate_};
  if (!pass) {
    losses[Drop::link_down] += burst.size();
    return burst.clear();
  }
  if (!sends_pieces_) join_pieces(burst, losses);
  if (fills_checksums_) prepare_checksums(burst);
  const auto put = [&](std::size_t count) { return rte_eth_tx_burst(port_, index_, burst.mbufs().data(), count); };
  if (!backlog_) return burst.forget_front(put(burst.size()));
  backlog_->send(burst, nic_->max_tx_backlog(), [this](std::uint32_t count) { return at_most_wait(count); }, put);
}

/// A driver that gives an error is taken to have sent everything, so that the port cannot be wedged.
bool EthTxQueue::at_most_wait(std::uint32_t descriptors) const {
  const std::uint32_t offset =
      nic_->driver().tx_status == TxStatus::by_count ? descriptors : ring_size_ - 1 - descriptors;
  return rte_eth_tx_descriptor_status(port_, index_, static_cast<std::uint16_t>(offset)) != RTE_ETH_TX_DESC_FULL;
}

void EthTxQueue::join_pieces(Burst& burst, DropCounts& losses) {
  Burst joined;
  burst.drain([&](Packet packet) {
    if (packet.mbuf()->nb_segs > 1) packet = packet.copy(pool_);
    if (packet) return joined.push(std::move(packet));
    ++losses[Drop::no_packet_memory];
  });
  burst.take_from(joined, joined.size());
}

/// Some devices want the pseudo-header's sum in the field, and their drivers put it there.
void EthTxQueue::prepare_checksums(Burst& burst) const {
  for (rte_mbuf*& frame : burst.mbufs()) {
    if (describe_for_checksum(*frame)) rte_eth_tx_prepare(port_, index_, &frame, 1);
  }
}

}  // namespace weft
