#include "config/sections/acls.hpp"

#include <fmt/format.h>

#include "config/switch_types.hpp"
#include "pipeline/features/acl/acl.hpp"

namespace weft {
namespace {

constexpr std::size_t max_rules = 1024;
constexpr std::size_t max_values = 32;

std::vector<std::string> protocol_names() {
  std::vector<std::string> names;
  names.reserve(acl::named_protocols.size());
  for (const acl::NamedProtocol& named : acl::named_protocols) names.emplace_back(named.name);
  return names;
}

keys::Type<std::uint8_t> protocol_type() {
  using namespace keys;
  static constexpr Integer numbers{0, 255};
  const auto reader = [names = protocol_names()](const Setting& setting) {
    if (starts_with_digit(setting)) return static_cast<std::uint8_t>(numbers.read(setting));
    return acl::named_protocols.at(setting.choice_among(names)).number;
  };
  return {Shape::either({Shape::choice(protocol_names()), numbers.shape()}), reader, acl::protocol_text};
}

keys::Type<acl::Range> range_type(keys::Integer limits) {
  const auto reader = [limits](const Setting& setting) {
    const auto [first, last] = setting.integer_range(limits.min, limits.max);
    return acl::Range{static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(last)};
  };
  const auto printer = [](acl::Range range) {
    return range.first == range.last ? Json(range.first) : Json(to_text(range));
  };
  return {keys::integer_list_shape(limits).parts.front(), reader, printer};
}

template <typename Value>
keys::Key condition(std::string name, std::vector<Value> acl::Rule::* member, const keys::Type<Value>& type,
                    std::string help) {
  return keys::key(std::move(name), member, keys::list_of(type), std::move(help))
      .at_most(max_values, "a condition has at most {} values; write several rules")
      .by_default("any")
      .hidden_by_default();
}

const keys::Table& rule_keys() {
  using namespace keys;
  using acl::Rule;
  static const Table table{
      "An ACL's rule",
      {
          condition("src", &Rule::sources, network_type(), "The packet's source address"),
          condition("dst", &Rule::destinations, network_type(), "The packet's destination address"),
          condition("protocol", &Rule::protocols, protocol_type(),
                    "The IP protocol. In IPv6 it follows any hop-by-hop, routing, fragment and destination headers"),
          condition("src_port", &Rule::source_ports, range_type({0, 65'535}), "The TCP, UDP or SCTP source port"),
          condition("dst_port", &Rule::destination_ports, range_type({0, 65'535}),
                    "The TCP, UDP or SCTP destination port"),
          condition("dscp", &Rule::dscps, range_type({0, dscp_count - 1}), "The DSCP that the packet arrived with"),
          key("action", &Rule::action, choice<acl::Action>({"permit", "deny"}),
              "What becomes of a packet that meets every condition")
              .required_like("deny"),
      }};
  return table;
}

bool admits_family(const std::vector<IpPrefix>& prefixes, Family family) {
  return prefixes.empty() ||
         std::ranges::any_of(prefixes, [&](const IpPrefix& prefix) { return prefix.address.family() == family; });
}

/// Refuses a rule that would match more than it seems to, or nothing at all.
void check_rule(const Setting& setting, const acl::Rule& rule) {
  for (const Setting& entry : setting.entries()) {
    if (entry.kind != Setting::Kind::scalar && entry.children.empty())
      entry.fail("the condition is empty; give it a value, or remove it to match every packet");
  }
  const auto can_match = [&](Family family) {
    return admits_family(rule.sources, family) && admits_family(rule.destinations, family);
  };
  if (!can_match(Family::ipv4) && !can_match(Family::ipv6))
    setting.fail("one of src and dst is IPv4 and the other IPv6, so no packet can match; use one family");
  const bool names_ports = !rule.source_ports.empty() || !rule.destination_ports.empty();
  for (const std::uint8_t protocol : rule.protocols) {
    if (protocol == ip_protocol::icmp && !can_match(Family::ipv4))
      setting.find("protocol")->fail("icmp is IPv4's, and the addresses are IPv6; write icmpv6");
    if (protocol == ip_protocol::icmpv6 && !can_match(Family::ipv6))
      setting.find("protocol")->fail("icmpv6 is IPv6's, and the addresses are IPv4; write icmp");
    if (acl::is_extension_header(protocol))
      setting.find("protocol")->fail("rules look past this IPv6 extension header; name the protocol that follows it");
    if (names_ports && !acl::has_ports(protocol))
      setting.find("protocol")
          ->fail("protocol " + acl::protocol_text(protocol) +
                 " has no ports; use tcp, udp or sctp, or remove the ports");
  }
}

}  // namespace

keys::Type<std::shared_ptr<const acl::Acl>> acl_type() {
  const auto rules = keys::list_of(keys::checked(keys::map_of<acl::Rule>(rule_keys()), check_rule));
  const auto reader = [rules](const Setting& setting) {
    if (setting.kind == Setting::Kind::nothing)
      setting.fail("the ACL has no rules; add some, or write [] to permit every packet");
    if (setting.children.size() > max_rules) setting.fail(fmt::format("an ACL has at most {} rules", max_rules));
    return std::make_shared<const acl::Acl>(rules.read(setting));
  };
  return {rules.shape(), reader,
          [rules](const std::shared_ptr<const acl::Acl>& acl) { return rules.show(acl->rules()); }};
}

void check_port_acl(const Setting& setting, PortFeatureSettings& port, const SwitchFeatureSettings& of_switch) {
  if (port.acl.empty()) return;
  std::vector<std::string> names;
  names.reserve(of_switch.acls.size());
  for (const auto& [name, acl] : of_switch.acls) names.push_back(name);
  const auto known = std::ranges::find(names, lower_case(port.acl), lower_case);
  if (known != names.end()) {
    port.acl = *known;
    return;
  }
  const Setting& key = *setting.find("acl");
  if (names.empty())
    key.fail("the switch has no ACLs; add one, like acls: {" + port.acl + ": [{dst_port: 53, action: deny}]}");
  key.fail("no ACL is named " + quote(port.acl) + "; " + suggest(port.acl, names));
}

}  // namespace weft
