#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace weft {

// Each reason is declared beside its explanation. The names appear in JSON, so they never change.
// clang-format off
#define WEFT_DROP_REASONS(REASON) \
  REASON(rx_overrun, "the kernel or the device had no room for it before weft read it") \
  REASON(rx_error, "the device received it damaged") \
  REASON(bad_offload, "the sender asked for a checksum or segmentation that weft cannot do on this frame") \
  REASON(no_packet_memory, "the packet pool was empty") \
  REASON(truncated, "it ended inside its Ethernet header, VLAN tag or pause fields") \
  REASON(oversize, "it was longer than the MTU of the port it arrived on") \
  REASON(bad_source_mac, "its source MAC address was zero or a group address") \
  REASON(unsupported_mac_control, "it was a MAC control frame other than PFC, such as a link-wide pause") \
  REASON(link_local_protocol, "it was for 01:80:c2:00:00:0x, as LACP and LLDP are, which ends at the link") \
  REASON(vlan_not_allowed, "the port it arrived on does not carry its VLAN") \
  REASON(acl_denied, "a rule in the ACL of the port it arrived on denies it") \
  REASON(same_port, "its destination is behind the port it arrived on") \
  REASON(split_horizon, "it came from a VTEP and could only have gone to a VTEP") \
  REASON(nowhere_to_flood, "its destination is unknown and its VLAN has no other working port or VTEP") \
  REASON(storm_control, "flooded traffic from its port was over the storm_control rate") \
  REASON(not_for_router, "it reached a routed port but was addressed to another MAC") \
  REASON(not_ip, "it was sent to the router but was neither IP nor ARP") \
  REASON(ip_malformed, "its IP header had a wrong version or length") \
  REASON(ip_bad_checksum, "its IPv4 header checksum was wrong") \
  REASON(ip_not_routable, "its source or destination was multicast, broadcast, loopback, link-local or zero") \
  REASON(ttl_expired, "its TTL or hop limit ran out") \
  REASON(no_route, "no route with a working next hop matched its destination") \
  REASON(neighbor_unresolved, "its next hop did not answer ARP or neighbour discovery in time") \
  REASON(neighbor_queue_full, "too many frames were already waiting for ARP or neighbour discovery") \
  REASON(mtu_exceeded, "it was too long for the port it had to leave by, counting any tunnel headers") \
  REASON(control_rate_limit, "it was for the switch itself, and over the rate that the switch answers") \
  REASON(control_malformed, "it was ARP, ICMP or LLDP for the switch itself, with a wrong length, field or checksum") \
  REASON(control_unsupported, "it was for the switch itself, which serves only ARP, ND, ping, BGP and tunnels") \
  REASON(ip_fragment, "it was a fragment for the switch, which does not reassemble; for VXLAN, raise the MTU") \
  REASON(icmp_error, "it was an ICMP error that says that one of the switch's own packets was not delivered") \
  REASON(vxlan_malformed, "its UDP or VXLAN header or its inner frame was cut short or invalid") \
  REASON(vxlan_bad_checksum, "its outer UDP checksum was wrong") \
  REASON(vxlan_unknown_vni, "no VLAN or VRF has its VNI") \
  REASON(vxlan_unknown_vtep, "no EVPN route or static entry puts its sender in its VNI") \
  REASON(vxlan_inner_vlan, "its inner frame had a VLAN tag (RFC 7348 section 6.1)") \
  REASON(vxlan_no_route, "no routed port leads to the remote VTEP") \
  REASON(ce_on_not_ect, "the underlay marked it, but the inner packet cannot carry a mark (RFC 6040)") \
  REASON(uet_unknown_vtep, "it was UET from an address that is not among the overlay's peers") \
  REASON(uet_malformed, "its UET headers were cut short, of no known type, or disagreed with its length") \
  REASON(uet_bad_crc, "its UET CRC was wrong") \
  REASON(uet_unsupported, "it was UET, but no part of weft's edge transport") \
  REASON(uet_stale_connection, "it was for a connection that has closed, or is from before a restart") \
  REASON(uet_outside_window, "its PSN was outside its connection's window") \
  REASON(uet_duplicate, "the edge transport already had this frame") \
  REASON(uet_receiver_full, "its port or the reorder buffer had no room yet; the far edge sends it again") \
  REASON(uet_connections_full, "every connection of the edge transport was in use") \
  REASON(uet_window_full, "too many frames of its lossy priority were waiting for the edge transport's window") \
  REASON(uet_peer_lost, "the far edge restarted, or stopped answering, before it was known to have the frame") \
  REASON(buffer_full, "its lossy priority had used its ingress port's share of the buffer") \
  REASON(queue_full, "its lossy egress queue had used its share of the buffer") \
  REASON(headroom_overrun, "the sender kept sending after a pause, or the headroom is too small for the link") \
  REASON(credit_overrun, "the sender went beyond its lane's credit, and the shared buffer was full too") \
  REASON(partition_violation, "its partition key was not one that the port lets in or out") \
  REASON(aggregation_refused, "it was a segment for a tree, branch or slot that the switch does not have") \
  REASON(wred, "its lossy queue was over the ECN threshold, and it was not ECN-capable") \
  REASON(pfc_watchdog, "the watchdog found this port and priority stuck, and is discarding its traffic") \
  REASON(fault_loss, "the port's loss setting chose it") \
  REASON(link_down, "the port it had to leave by was down") \
  REASON(tx_error, "the kernel or the device refused to send it") \
  REASON(reconfigured, "it was waiting when a change of configuration took away its port, VLAN or transport")
// clang-format on

enum class Drop : std::uint8_t {
#define WEFT_ENUMERATOR(name, explanation) name,
  WEFT_DROP_REASONS(WEFT_ENUMERATOR)
#undef WEFT_ENUMERATOR
};

/// A reason to drop a frame, or none. It stays in one register, which GCC does not manage for a std::optional.
class MaybeDrop {
 public:
  constexpr MaybeDrop() = default;
  constexpr MaybeDrop(Drop reason) : code_{static_cast<unsigned>(reason) + 1} {}

  constexpr explicit operator bool() const { return code_ != 0; }
  constexpr Drop operator*() const { return static_cast<Drop>(code_ - 1); }
  constexpr bool operator==(const MaybeDrop&) const = default;

 private:
  unsigned code_ = 0;
};

struct DropReason {
  Drop drop;
  std::string_view name;
  std::string_view explanation;
};

inline constexpr std::array drop_reasons{
#define WEFT_DESCRIPTION(name, explanation) DropReason{Drop::name, #name, explanation},
    WEFT_DROP_REASONS(WEFT_DESCRIPTION)
#undef WEFT_DESCRIPTION
};

#undef WEFT_DROP_REASONS

/// A count for each reason.
class DropCounts {
 public:
  std::uint64_t& operator[](Drop reason) { return counts_[static_cast<std::size_t>(reason)]; }
  std::uint64_t operator[](Drop reason) const { return counts_[static_cast<std::size_t>(reason)]; }

  DropCounts& operator+=(const DropCounts& other) {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
    return *this;
  }

  std::uint64_t total() const {
    std::uint64_t sum = 0;
    for (const std::uint64_t count : counts_) sum += count;
    return sum;
  }

 private:
  std::array<std::uint64_t, drop_reasons.size()> counts_{};
};

}  // namespace weft
