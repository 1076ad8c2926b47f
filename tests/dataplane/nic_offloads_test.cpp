// What is asked of a device, and what is believed of it, with the values that DPDK 22.11's drivers give.
#include "dataplane/nic_offloads.hpp"

#include <gtest/gtest.h>
#include <rte_ethdev.h>

#include "packet/packet.hpp"

namespace weft::test {
namespace {

bool is_trusted(std::uint32_t type, std::uint64_t flags) {
  rte_mbuf mbuf{};
  mbuf.packet_type = type;
  mbuf.ol_flags = flags;
  read_checksum_status(mbuf);
  Packet packet{&mbuf};
  const bool trusted = packet.udp_checksum_is_verified();
  packet.release();
  return trusted;
}

TEST(NicOffloads, OnlyAVerdictOnTheOutermostUdpChecksumIsTrusted) {
  constexpr std::uint32_t tunnel = RTE_PTYPE_L4_UDP | RTE_PTYPE_TUNNEL_VXLAN;
  EXPECT_TRUE(is_trusted(RTE_PTYPE_L4_UDP, RTE_MBUF_F_RX_L4_CKSUM_GOOD));
  EXPECT_TRUE(is_trusted(tunnel, RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD));
  EXPECT_FALSE(is_trusted(tunnel, RTE_MBUF_F_RX_L4_CKSUM_GOOD));
  EXPECT_FALSE(is_trusted(RTE_PTYPE_L4_UDP, RTE_MBUF_F_RX_L4_CKSUM_NONE));
  EXPECT_FALSE(is_trusted(RTE_PTYPE_L4_UDP, RTE_MBUF_F_RX_L4_CKSUM_BAD | RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD));
}

rte_eth_conf asked_of(const char* driver) {
  rte_eth_dev_info device{};
  device.driver_name = driver;
  device.rx_offload_capa = device.tx_offload_capa = ~std::uint64_t{0};
  rte_eth_conf config{};
  ask_for_offloads(device, 1, config);
  return config;
}

TEST(NicOffloads, NeitherEndOfAVirtioLinkIsAskedForReceiveChecksums) {
  EXPECT_NE(asked_of("mlx5_pci").rxmode.offloads & RTE_ETH_RX_OFFLOAD_UDP_CKSUM, 0U);
  for (const char* driver : {"net_virtio", "net_virtio_user", "net_vhost"}) {
    EXPECT_EQ(asked_of(driver).rxmode.offloads, 0U) << driver;
  }
}

TEST(NicOffloads, ABackEndThatMayBeReplacedIsNotLeftChecksums) {
  EXPECT_NE(asked_of("net_virtio").txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM, 0U);
  EXPECT_EQ(asked_of("net_virtio_user").txmode.offloads, RTE_ETH_TX_OFFLOAD_MULTI_SEGS);
}

}  // namespace
}  // namespace weft::test
