#include "dataplane/nic_offloads.hpp"

#include "net/ip.hpp"

namespace weft {
namespace {

/// The offloads needed to leave a checksum to the device. Without MULTI_SEGS, a frame in pieces would be copied, which
/// loses the request.
constexpr std::uint64_t needed_to_fill = RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_MULTI_SEGS;

std::uint64_t rx_offloads_of(const rte_eth_dev_info& device) {
  // At either end of a virtio link the same request means that frames may arrive with their checksums unfinished.
  const std::string_view driver = device.driver_name;
  if (driver.starts_with("net_virtio") || driver == "net_vhost") return 0;
  return device.rx_offload_capa & (RTE_ETH_RX_OFFLOAD_UDP_CKSUM | RTE_ETH_RX_OFFLOAD_OUTER_UDP_CKSUM);
}

std::uint64_t hashed_by(const rte_eth_dev_info& device) {
  return device.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_TCP);
}

bool fills_checksums(const rte_eth_dev_info& device) {
  // virtio-user's back end may be replaced by one that cannot.
  return (device.tx_offload_capa & needed_to_fill) == needed_to_fill &&
         device.driver_name != std::string_view{"net_virtio_user"};
}

}  // namespace

void note_offloads(const rte_eth_dev_info& device, DeviceFacts& facts) {
  facts.max_rx_queues = device.max_rx_queues;
  facts.has_rss = hashed_by(device) != 0;
  facts.checks_udp_checksums = rx_offloads_of(device) != 0;
  facts.fills_udp_checksums = fills_checksums(device);
}

void ask_for_offloads(const rte_eth_dev_info& device, std::size_t rx_queues, rte_eth_conf& config) {
  config.rxmode.offloads = rx_offloads_of(device);
  config.txmode.offloads =
      fills_checksums(device) ? needed_to_fill : device.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  if (rx_queues == 1 || hashed_by(device) == 0) return;
  config.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
  config.rx_adv_conf.rss_conf.rss_hf = hashed_by(device);
}

void read_checksum_status(rte_mbuf& frame) {
  // If a NIC recognises a packet as a tunnel, its type says so, and the plain status is that of the inner checksum.
  if ((frame.packet_type & RTE_PTYPE_TUNNEL_MASK) != 0) return;
  // ice and iavf call the outer checksum good in a packet in which they saw no tunnel.
  frame.ol_flags &= ~RTE_MBUF_F_RX_OUTER_L4_CKSUM_MASK;
  const bool is_udp = (frame.packet_type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP;
  if (is_udp && (frame.ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD) {
    frame.ol_flags |= RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD;
  }
}

bool describe_for_checksum(rte_mbuf& frame) {
  if ((frame.ol_flags & RTE_MBUF_F_TX_L4_MASK) != RTE_MBUF_F_TX_UDP_CKSUM) return false;
  // The tunnel is not declared, so to the device this is plain UDP.
  frame.ol_flags |= RTE_MBUF_F_TX_IPV6;
  frame.tx_offload = 0;
  frame.l2_len = ethernet_size;
  frame.l3_len = sizeof(Ipv6Header);
  frame.l4_len = sizeof(UdpHeader);
  return true;
}

}  // namespace weft
