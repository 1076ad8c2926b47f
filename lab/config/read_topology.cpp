#include "lab/config/read_topology.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "control/config/read_qos.hpp"
#include "lab/config/entries.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t most_hosts = 65'536;
constexpr std::int64_t most_links = 400'000;
constexpr std::int64_t most_ports = 1024;

struct LinkKind {
  Rate speed = gbps(100);
  Duration delay = 1us;
};

LinkKind read_link_kind(const Setting& map, LinkKind kind) {
  if (const Setting* speed = map.find("speed")) kind.speed = read_speed(*speed);
  if (const Setting* delay = map.find("delay")) kind.delay = delay->parse_within(parse_duration, 0ns, 100ms);
  return kind;
}

Rate speed_or(const Setting& map, const std::string& key, Rate otherwise) {
  const Setting* speed = map.find(key);
  return speed != nullptr ? read_speed(*speed) : otherwise;
}

std::int64_t read_count(const Setting& map, const std::string& key, std::optional<std::int64_t> otherwise = {}) {
  if (otherwise && map.find(key) == nullptr) return *otherwise;
  return required(map, key, "4").integer(1, most_hosts);
}

/// "3" or "3:1".
double parse_ratio(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  std::array<double, 2> terms{0, 1};
  bool valid = !parts.empty() && parts.size() <= terms.size();
  for (std::size_t index = 0; valid && index < parts.size(); ++index) {
    const std::string_view part = trimmed(parts[index]);
    const auto [end, error] = std::from_chars(part.begin(), part.end(), terms[index]);
    valid = error == std::errc{} && end == part.end() && terms[index] > 0;
  }
  const double ratio = terms[0] / terms[1];
  if (!valid || !(ratio >= 1 && ratio <= 1000)) {
    throw InputError{quote(text) + " is not a ratio from 1 to 1000; write it like 3 or 3:1"};
  }
  return ratio;
}

/// Every shape is pods of leaves and spines, with or without cores above them.
struct Clos {
  std::int64_t pods = 1;
  std::int64_t leaves = 1;  // in a pod, as are the spines
  std::int64_t spines = 0;
  std::int64_t cores_per_spine = 0;
  std::int64_t hosts_per_leaf = 0;
  std::int64_t rails = 0;

  std::int64_t hosts() const { return pods * leaves * hosts_per_leaf; }
  std::int64_t links() const { return hosts() + pods * spines * (leaves + cores_per_spine); }
  std::int64_t widest() const { return std::max({hosts_per_leaf + spines, spines > 0 ? leaves + cores_per_spine : 0}); }

  std::optional<Node::Seat> seat_of(std::int64_t host) const {
    if (rails == 0) return {};
    const std::int64_t leaf = host / hosts_per_leaf;
    return Node::Seat{static_cast<std::uint32_t>(leaf / rails * hosts_per_leaf + host % hosts_per_leaf),
                      static_cast<std::uint32_t>(leaf % rails)};
  }
};

void allow_shape_keys(const Setting& setting, std::vector<std::string> keys) {
  keys.insert(keys.end(), {"shape", "speed", "host_speed", "delay", "links"});
  setting.allow_keys_among(keys, {"file"});
}

Clos read_star(const Setting& setting) {
  allow_shape_keys(setting, {"hosts"});
  return {.hosts_per_leaf = read_count(setting, "hosts")};
}

Clos read_leaf_spine(const Setting& setting) {
  allow_shape_keys(setting, {"leaves", "spines", "hosts_per_leaf", "oversubscription"});
  return {.leaves = read_count(setting, "leaves"),
          .spines = read_count(setting, "spines"),
          .hosts_per_leaf = read_count(setting, "hosts_per_leaf")};
}

Clos read_fat_tree(const Setting& setting) {
  allow_shape_keys(setting, {"k", "hosts_per_leaf", "core_speed", "oversubscription"});
  const Setting& radix = required(setting, "k", "4");
  const std::int64_t k = radix.integer(2, most_ports);
  if (k % 2 != 0) radix.fail("half of a switch's ports face each way; use an even number");
  return {.pods = k,
          .leaves = k / 2,
          .spines = k / 2,
          .cores_per_spine = k / 2,
          .hosts_per_leaf = read_count(setting, "hosts_per_leaf", k / 2)};
}

Clos read_rail(const Setting& setting) {
  allow_shape_keys(setting, {"servers", "rails", "servers_per_leaf", "spines", "oversubscription"});
  const std::int64_t servers = read_count(setting, "servers");
  const std::int64_t rails = read_count(setting, "rails", 8);
  const std::int64_t per_leaf = read_count(setting, "servers_per_leaf", servers);
  if (servers % per_leaf != 0) {
    setting.find("servers_per_leaf")->fail("this does not divide the " + std::to_string(servers) + " servers evenly");
  }
  return {.leaves = servers / per_leaf * rails,
          .spines = read_count(setting, "spines", per_leaf),
          .hosts_per_leaf = per_leaf,
          .rails = rails};
}

void check_size(const Setting& setting, const Clos& clos) {
  const auto limit = [&](std::int64_t count, std::int64_t most, const std::string& what) {
    if (count <= most) return;
    setting.fail("this makes " + std::to_string(count) + " " + what + ", over the limit of " + std::to_string(most) +
                 " that keeps a lab in memory; make the fabric smaller");
  };
  limit(clos.hosts(), most_hosts, "hosts");
  limit(clos.widest(), most_ports, "ports on one switch");
  limit(clos.links(), most_links, "links");
}

Rate read_uplink_speed(const Setting& setting, const Clos& clos, Rate host_speed, Rate otherwise) {
  const Setting* oversubscription = setting.find("oversubscription");
  if (oversubscription == nullptr) return otherwise;
  const double offered = static_cast<double>(host_speed.bits_per_second * clos.hosts_per_leaf);
  const Rate speed{std::llround(offered / oversubscription->parse(parse_ratio) / static_cast<double>(clos.spines))};
  return read_speed({Setting::Kind::scalar, {}, to_text(speed), {}, oversubscription->origin});
}

Topology build(const Setting& setting, const Clos& clos) {
  const LinkKind kind = read_link_kind(setting, {});
  const Rate host_speed = speed_or(setting, "host_speed", kind.speed);
  const Rate uplink_speed = read_uplink_speed(setting, clos, host_speed, kind.speed);
  const Rate core_speed = speed_or(setting, "core_speed", kind.speed);

  Topology topology;
  for (std::int64_t host = 0; host < clos.hosts(); ++host) {
    topology.add_host("h" + std::to_string(host), clos.seat_of(host));
  }
  const auto add_tier = [&](const std::string& name, std::int64_t count) {
    const std::int64_t first = topology.node_count();
    for (std::int64_t index = 0; index < count; ++index) topology.add_switch(name + std::to_string(index));
    return first;
  };
  const auto link = [&](std::int64_t from, std::int64_t to, Rate speed) {
    topology.add_link(static_cast<NodeId>(from), static_cast<NodeId>(to), speed, kind.delay);
  };
  const std::int64_t leaves = add_tier("leaf", clos.pods * clos.leaves);
  const std::int64_t spines = add_tier("spine", clos.pods * clos.spines);
  const std::int64_t cores = add_tier("core", clos.spines * clos.cores_per_spine);
  for (std::int64_t host = 0; host < clos.hosts(); ++host) link(leaves + host / clos.hosts_per_leaf, host, host_speed);
  for (std::int64_t leaf = 0; leaf < clos.pods * clos.leaves; ++leaf) {
    const std::int64_t first_spine = spines + leaf / clos.leaves * clos.spines;
    for (std::int64_t spine = 0; spine < clos.spines; ++spine) link(leaves + leaf, first_spine + spine, uplink_speed);
  }
  for (std::int64_t spine = 0; spine < clos.pods * clos.spines; ++spine) {
    const std::int64_t first_core = cores + spine % clos.spines * clos.cores_per_spine;
    for (std::int64_t core = 0; core < clos.cores_per_spine; ++core)
      link(spines + spine, first_core + core, core_speed);
  }
  return topology;
}

std::span<const Setting> read_ends(const Setting& link) {
  link.allow_keys({"ends", "speed", "delay"});
  const Setting& ends = required(link, "ends", "[h0, leaf0]");
  if (ends.items().size() != 2) ends.fail("a link has two ends; write them like [h0, leaf0]");
  return ends.items();
}

Topology read_shape(const Setting& setting, const Setting& shape) {
  constexpr std::array readers{read_star, read_leaf_spine, read_fat_tree, read_rail};
  const Clos clos = readers.at(shape.choice({"star", "leaf-spine", "fat-tree", "rail"}))(setting);
  check_size(setting, clos);
  Topology topology = build(setting, clos);
  const Setting* links = setting.find("links");
  for (const Setting& link : links != nullptr ? links->items() : std::span<const Setting>{}) {
    const auto ends = read_ends(link);
    const WireId wire =
        ends[0].parse([&](const std::string& from) { return topology.wire_named(from + "-" + ends[1].text()); });
    const LinkKind kind = read_link_kind(link, {topology.wires()[wire].speed, topology.wires()[wire].delay});
    topology.set_link(wire, kind.speed, kind.delay);
  }
  return topology;
}

void add_named_nodes(const Setting& links, Topology& topology) {
  std::map<std::pair<std::uint64_t, std::string>, const Setting*> hosts;
  for (const Setting& link : links.items()) {
    for (const Setting& end : read_ends(link)) {
      const std::string name = lower_case(read_name(end));
      if (is_host_name(name)) hosts.emplace(std::pair{parse_unsigned(name.substr(1)).value_or(0), name}, &end);
    }
  }
  if (hosts.empty()) links.fail("no link has a host; hosts are named h0, h1 and so on, and any other name is a switch");
  if (std::ssize(hosts) > most_hosts) links.fail("a lab has at most " + std::to_string(most_hosts) + " hosts");
  for (const auto& [order, end] : hosts) topology.add_host(order.second);
  for (const Setting& link : links.items()) {
    for (const Setting& end : read_ends(link)) {
      if (!topology.find_node(end.text())) topology.add_switch(end.text());
    }
  }
}

void add_listed_link(const Setting& link, LinkKind kind, Topology& topology) {
  const auto ends = read_ends(link);
  NodeId from = topology.node_named(ends[0].text());
  NodeId to = topology.node_named(ends[1].text());
  if (topology.is_host(from)) std::swap(from, to);
  if (from == to) link.fail("both ends are " + topology.node_name(from) + "; name two nodes");
  if (topology.is_host(from)) link.fail("both ends are hosts; put a switch between them");
  if (topology.find_wire(from, to)) link.fail("these two are linked already; remove one link, and add up their speeds");
  if (topology.is_host(to) && !topology.nodes()[to].wires.empty()) {
    link.fail(topology.node_name(to) + " has a link already, and a host has one port; use another host");
  }
  for (const NodeId node : {from, to}) {
    if (std::ssize(topology.nodes()[node].wires) == most_ports) link.fail("a switch has at most 1024 ports");
  }
  kind = read_link_kind(link, kind);
  topology.add_link(from, to, kind.speed, kind.delay);
}

Topology read_links(const Setting& setting, const Setting& links) {
  setting.allow_keys({"links", "speed", "delay", "shape"}, {"file"});
  Topology topology;
  add_named_nodes(links, topology);
  const LinkKind kind = read_link_kind(setting, {});
  for (const Setting& link : links.items()) add_listed_link(link, kind, topology);

  const std::vector<std::uint32_t> hops = topology.hops_from({0});
  for (WireId wire = 0; wire < topology.wire_count(); wire += 2) {
    const NodeId end = topology.wires()[wire].to;
    if (hops[end] != Topology::unreachable) continue;
    links.items()[wire / 2].fail("the fabric is not connected: no path leads from " + topology.node_name(0) + " to " +
                                 topology.node_name(end) + "; add a link between the two parts");
  }
  return topology;
}

}  // namespace

Topology read_topology(const Setting& setting) {
  setting.entries();
  if (const Setting* shape = setting.find("shape")) return read_shape(setting, *shape);
  if (const Setting* links = setting.find("links")) return read_links(setting, *links);
  if (setting.find("file") != nullptr) setting.allow_keys({"shape", "links"}, {"file"});
  setting.fail("the topology needs a shape or links; write it like {shape: star, hosts: 4}");
}

}  // namespace weft::lab
