#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/plan.hpp"

// Finds where switches that are each valid will not work together.
namespace weft::lab::check {

struct Member {
  std::string name;  // the switch's name, or its file's where names are not unique
  const SwitchPlan* plan = nullptr;
  bool is_in_lab = false;  // a lab gives the switch routes beyond those in its plan
};

/// One end of a link.
struct End {
  const Member* member = nullptr;
  PortId id = 0;

  const PortConfig& config() const { return member->plan->config.ports[id]; }
  const PortLayout& layout() const { return member->plan->layout.ports[id]; }
  const PortProfile& profile() const { return member->plan->layout.qos.ports[id]; }
  /// The end's name, such as "leaf1:swp3".
  std::string name() const { return member->name + ":" + config().name; }
  auto operator<=>(const End&) const = default;
};

struct Link {
  End near;
  End far;
  auto operator<=>(const Link&) const = default;
};

/// A VLAN or a VRF with a VNI, on one switch.
struct Segment {
  const Member* member = nullptr;
  const Vlan* vlan = nullptr;

  const SwitchPlan& plan() const { return *member->plan; }
  const VlanConfig& config() const { return plan().config.vlans.at(vlan->id); }
  std::uint32_t vni() const { return vlan->vni->value; }
  std::string name() const {
    return vlan->id > max_vlan_id ? "VRF " + plan().config.vrfs[vrf_of_vlan(vlan->id)].name
                                  : "VLAN " + std::to_string(vlan->id);
  }
};

struct Finding {
  std::string kind;
  std::vector<std::string> places;  // switches, or their ports
  std::string text;                 // what will go wrong
  std::string fix;
};
using Findings = std::vector<Finding>;

/// Every link that the files show, and those `given` as SWITCH:PORT=SWITCH:PORT, once in each direction. Throws
/// InputError.
std::vector<Link> find_links(std::span<const Member> members, std::span<const std::string> given);

Findings check_fabric(std::span<const Member> members, std::span<const Link> links);

// What several checks ask.
std::vector<End> ends_of(const Member& member);
std::vector<Segment> segments_of(const Member& member);
std::optional<End> far_end_of(const End& end, std::span<const Link> links);
/// Whether a routed port leads to other routers or VTEPs, and not only to hosts.
bool may_carry_tunnels(const End& end, std::span<const Link> links);
/// Whether the underlay's subnets or static routes lead to the address: by a routed port, or with `by_gateways` a VLAN.
bool has_static_route(const SwitchConfig& config, const IpAddress& address, bool by_gateways = false);

// The checks, by the file that has them.
void check_bgp(std::span<const Member> members, std::span<const Link> links, Findings& findings);

void check_static_vteps(std::span<const Member> members, Findings& findings);

/// This check must run after the checks of links.
void check_classification(std::span<const Member> members, std::span<const Link> links, Findings& findings);

void check_addresses(std::span<const Member> members, Findings& findings);
void check_vnis(std::span<const Member> members, Findings& findings);
void check_tunnel_mtus(std::span<const Member> members, std::span<const Link> links, Findings& findings);

void check_vlans(const Link& link, Findings& findings);
void check_mtu(const Link& link, Findings& findings);
void check_subnets(const Link& link, Findings& findings);
void check_speed(const Link& link, Findings& findings);
void check_credits(const Link& link, Findings& findings);
void check_priorities(const Link& link, Findings& findings);
void check_headroom(std::span<const Member> members, std::span<const Link> links, Findings& findings);
void check_marking(const Member& member, Findings& findings);

}  // namespace weft::lab::check
