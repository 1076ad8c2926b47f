// The tenants of a busy leaf, as ./dev bench mix has them. Port a becomes a trunk of all their VLANs.
#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

#include "tests/support/frames.hpp"

namespace weft::test {

class LeafMix {
 public:
  enum class Way : std::uint8_t { bridged, routed };

  /// Each flow has a host on the trunk and one behind a VTEP, which are in different VLANs if it is routed.
  explicit LeafMix(Way way) {
    std::mt19937 chance;
    for (unsigned number = 0; number < flow_count; ++number) {
      const unsigned far_vlan = chance() % vni_count;
      const unsigned near_vlan =
          way == Way::routed ? (far_vlan + 1 + chance() % (vni_count - 1)) % vni_count : far_vlan;
      flows_.push_back({host(2 * number, near_vlan), host(2 * number + 1, far_vlan),
                        fmt::format("10.254.{}.1", chance() % vtep_count), next_hop_mac(chance() % next_hop_count)});
    }
  }

  /// What to add to switch.yaml.
  std::vector<std::string> settings() const {
    std::vector<std::string> next_hops;
    std::string neighbors;
    for (unsigned hop = 0; hop < next_hop_count; ++hop) {
      next_hops.push_back(fmt::format("10.0.0.{}", 10 + hop));
      neighbors += fmt::format("{}: '{}', ", next_hops.back(), next_hop_mac(hop));
    }
    std::vector<std::string> macs(vni_count);
    for (const Flow& flow : flows_) {
      macs[flow.near.vlan - first_vlan] += fmt::format("'{}': a, ", flow.near.mac);
      macs[flow.far.vlan - first_vlan] += fmt::format("'{}': {}, ", flow.far.mac, flow.vtep);
      if (flow.near.vlan == flow.far.vlan) continue;
      for (const Host* each : {&flow.near, &flow.far}) neighbors += fmt::format("{}: '{}', ", each->ip, each->mac);
    }
    std::string vlans;
    for (unsigned vlan = first_vlan; vlan < first_vlan + vni_count; ++vlan) {
      vlans += fmt::format("{0}: {{vni: {1}, gateway: 10.{0}.255.254/16, gateway_mac: '{2}', macs: {{{3}}}}}, ", vlan,
                           vni_of(vlan), gateway_mac(), macs[vlan - first_vlan]);
    }
    return {fmt::format("ports.a.trunk={}-{}", first_vlan, first_vlan + vni_count - 1),
            fmt::format("routes={{10.254.0.0/16: [{}]}}", fmt::join(next_hops, ", ")), "neighbors={" + neighbors + "}",
            "vlans={" + vlans + "}"};
  }

  std::vector<Octets> from_trunk() const {
    std::vector<Octets> frames;
    frames.reserve(flows_.size());
    for (const Flow& flow : flows_) frames.push_back(tagged(tenant_frame(flow.near, flow.far), flow.near.vlan, 3));
    return frames;
  }

  std::vector<Octets> from_uplink() const {
    std::vector<Octets> frames;
    frames.reserve(flows_.size());
    for (const Flow& flow : flows_) {
      frames.push_back(Link{flow.last_hop_mac, station(0xf1)}.carrying(
          vxlan({flow.vtep, "10.255.0.1", 26, ect0}, vni_of(flow.far.vlan), tenant_frame(flow.far, flow.near), 50'000,
                UdpChecksum::zero)));
    }
    return frames;
  }

 private:
  static constexpr unsigned vtep_count = 256;
  static constexpr unsigned vni_count = 64;
  static constexpr unsigned next_hop_count = 8;
  static constexpr unsigned flow_count = 1000;  // more would add cache misses, which are not counted
  static constexpr unsigned first_vlan = 100;

  struct Host {
    unsigned vlan;
    std::string mac;
    std::string ip;
  };

  struct Flow {
    Host near;
    Host far;
    std::string vtep;
    std::string last_hop_mac;
  };

  static unsigned vni_of(unsigned vlan) { return 10'000 + vlan; }
  static std::string gateway_mac() { return station(0xf0); }
  static std::string next_hop_mac(unsigned hop) { return station(0xe0 + hop); }

  static Host host(unsigned number, unsigned vlan_index) {
    const unsigned vlan = first_vlan + vlan_index;
    return {vlan, fmt::format("02:0a:00:00:{:02x}:{:02x}", number / 256, number % 256),
            fmt::format("10.{}.{}.{}", vlan, 1 + number / 256, number % 256)};
  }

  static Octets tenant_frame(const Host& from, const Host& to) {
    return Link{from.mac, from.vlan == to.vlan ? to.mac : gateway_mac()}.carrying(
        udp({from.ip, to.ip, 26, ect0}, 50'000, 9, filler(22), UdpChecksum::zero));
  }

  std::vector<Flow> flows_;
};

}  // namespace weft::test
