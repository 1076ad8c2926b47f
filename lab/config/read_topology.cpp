#include "lab/config/read_topology.hpp"

#include <cmath>

#include "config/switch_types.hpp"
#include "lab/config/entries.hpp"
#include "lab/config/formats/readers.hpp"
#include "lab/model/clos.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

LinkKind read_link_kind(const Setting& map, LinkKind kind) {
  if (const Setting* speed = map.find("speed")) kind.speed = speed_type().read(*speed);
  if (const Setting* delay = map.find("delay"))
    kind.delay = delay->parse_within(parse_duration, 0ns, Topology::longest_delay);
  return kind;
}

Rate speed_or(const Setting& map, const std::string& key, Rate otherwise) {
  const Setting* speed = map.find(key);
  return speed != nullptr ? speed_type().read(*speed) : otherwise;
}

std::int64_t read_count(const Setting& map, const std::string& key, std::optional<std::int64_t> otherwise = {}) {
  if (otherwise && map.find(key) == nullptr) return *otherwise;
  return required(map, key, "4").integer(1, Topology::max_hosts);
}

void allow_shape_keys(const Setting& setting, std::vector<std::string> keys) {
  keys.insert(keys.end(), {"shape", "speed", "host_speed", "delay", "links"});
  setting.allow_keys_among(keys);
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
  const std::int64_t k = radix.integer(2, Topology::max_ports);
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

Rate read_uplink_speed(const Setting& setting, const Clos& clos, Rate host_speed, Rate otherwise) {
  const Setting* oversubscription = setting.find("oversubscription");
  if (oversubscription == nullptr) return otherwise;
  const double offered = static_cast<double>(host_speed.bits_per_second * clos.hosts_per_leaf);
  const Rate speed{std::llround(offered / oversubscription->parse(parse_ratio) / static_cast<double>(clos.spines))};
  return speed_type().read({Setting::Kind::scalar, {}, to_text(speed), {}, oversubscription->origin});
}

std::span<const Setting> read_ends(const Setting& link) {
  link.allow_keys({"ends", "speed", "delay"});
  const Setting& ends = required(link, "ends", "[h0, leaf0]");
  if (ends.items().size() != 2) ends.fail("a link has two ends; write them like [h0, leaf0]");
  return ends.items();
}

Topology read_shape(const Setting& setting, const Setting& shape) {
  constexpr std::array readers{read_star, read_leaf_spine, read_fat_tree, read_rail};
  Clos clos = readers.at(shape.choice({"star", "leaf-spine", "fat-tree", "rail"}))(setting);
  const LinkKind kind = read_link_kind(setting, {});
  clos.host_links = {speed_or(setting, "host_speed", kind.speed), kind.delay};
  clos.uplinks = {read_uplink_speed(setting, clos, clos.host_links.speed, kind.speed), kind.delay};
  clos.core_links = {speed_or(setting, "core_speed", kind.speed), kind.delay};
  return clos.build(setting.origin);
}

void change_links(const Setting& setting, Topology& topology) {
  const Setting* links = setting.find("links");
  for (const Setting& link : links != nullptr ? links->items() : std::span<const Setting>{}) {
    const auto ends = read_ends(link);
    const WireId wire =
        ends[0].parse([&](const std::string& from) { return topology.wire_named(from + "-" + ends[1].text()); });
    const LinkKind kind = read_link_kind(link, {topology.wires()[wire].speed, topology.wires()[wire].delay});
    topology.set_link(link_of(wire), kind.speed, kind.delay);
  }
}

void add_named_nodes(const Setting& links, Topology& topology) {
  std::map<std::pair<std::uint64_t, std::string>, const Setting*> hosts;
  for (const Setting& link : links.items()) {
    for (const Setting& end : read_ends(link)) {
      const std::string name = lower_case(keys::plain_name().read(end));
      if (is_host_name(name)) hosts.emplace(std::pair{parse_unsigned(name.substr(1)).value_or(0), name}, &end);
    }
  }
  if (hosts.empty()) links.fail("no link has a host; hosts are named h0, h1 and so on, and any other name is a switch");
  if (std::ssize(hosts) > Topology::max_hosts)
    links.fail("a lab has at most " + std::to_string(Topology::max_hosts) + " hosts");
  for (const auto& [order, end] : hosts) topology.add_host(order.second);
  for (const Setting& link : links.items()) {
    for (const Setting& end : read_ends(link)) {
      if (!topology.find_node(end.text())) topology.add_switch(end.text());
    }
  }
}

Topology read_links(const Setting& setting, const Setting& links) {
  setting.allow_keys({"links", "speed", "delay", "shape", "file"});
  Topology topology;
  add_named_nodes(links, topology);
  const LinkKind kind = read_link_kind(setting, {});
  for (const Setting& link : links.items()) {
    const auto ends = read_ends(link);
    const LinkKind own = read_link_kind(link, kind);
    topology.add_checked_link(topology.node_named(ends[0].text()), topology.node_named(ends[1].text()), own.speed,
                              own.delay, link.origin);
  }
  topology.check_connected([&](std::size_t link) { return links.items()[link].origin; });
  return topology;
}

}  // namespace

void read_topology(const Setting& setting, const std::filesystem::path& folder, Lab& lab) {
  if (const Setting* path = setting.find("file")) {
    if (const Setting* shape = setting.find("shape"))
      shape->fail("the topology comes from a file; remove one of the two");
    setting.allow_keys({"file", "links"});
    TextFile file{*path, folder};
    file.starts_with_a_number() ? read_hpcc_topology(file, lab) : read_htsim_topology(file, lab);
  } else if (const Setting* shape = setting.find("shape")) {
    lab.topology = read_shape(setting, *shape);
  } else if (const Setting* links = setting.find("links")) {
    lab.topology = read_links(setting, *links);
    return;
  } else {
    setting.fail("the topology needs a shape, links or a file; write it like {shape: star, hosts: 4}");
  }
  change_links(setting, lab.topology);
}

}  // namespace weft::lab
