#include "lab/config/read_topology.hpp"

#include <cmath>

#include "config/switch_types.hpp"
#include "lab/config/entries.hpp"
#include "lab/config/formats/readers.hpp"
#include "lab/model/clos.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

constexpr keys::Integer node_count{1, Topology::max_hosts};

/// The keys of a shape that do not go straight into its Clos.
struct ShapeEntry {
  std::optional<Rate> host_speed;
  std::optional<Rate> core_speed;
  keys::Given<double> oversubscription;
  keys::Given<std::int64_t> k;
  std::int64_t servers = 0;
  std::int64_t rails = 8;
  keys::Given<std::int64_t> servers_per_leaf;
};

const keys::Table& link_keys() {
  using namespace keys;
  static const Table table{
      "A link",
      {
          read_elsewhere("ends", Shape::list(Shape::scalar("node")),
                         "The two nodes. Hosts are named h0, h1 and so on, and any other name is a switch")
              .required_like("[h0, leaf0]"),
          key("speed", &LinkKind::speed, speed_type(), "The link's speed").by_default("the topology's"),
          key("delay", &LinkKind::delay, duration(0ns, Topology::longest_delay), "The link's delay, one way")
              .by_default("the topology's"),
      }};
  return table;
}

/// The topology's `speed` and `delay`, which are the defaults of its links.
keys::Rows default_link_rows() {
  using namespace keys;
  return {key("speed", &LinkKind::speed, speed_type(), "The speed of each link"),
          key("delay", &LinkKind::delay, duration(0ns, Topology::longest_delay), "The delay of each link, one way")};
}

keys::Key links_row(std::string help) {
  return keys::read_elsewhere("links", keys::Shape::list(keys::Shape::map(link_keys())), std::move(help));
}

keys::Key changed_links_row() { return links_row("The links whose speed or delay differs"); }

/// One value of `shape`.
struct TopologyShape {
  std::string name;
  keys::Table table;
  void (*complete)(const ShapeEntry&, Clos&);  // works out the counts that have no key of their own
};

void complete_fat_tree(const ShapeEntry& entry, Clos& clos) {
  if (*entry.k % 2 != 0) entry.k.fail("half of a switch's ports face each way; use an even number");
  clos.pods = *entry.k;
  clos.leaves = clos.spines = clos.cores_per_spine = *entry.k / 2;
  if (clos.hosts_per_leaf == 0) clos.hosts_per_leaf = *entry.k / 2;
}

void complete_rail(const ShapeEntry& entry, Clos& clos) {
  clos.hosts_per_leaf = entry.servers_per_leaf.value_or(entry.servers);
  if (entry.servers % clos.hosts_per_leaf != 0) {
    entry.servers_per_leaf.fail("this does not divide the " + std::to_string(entry.servers) + " servers evenly");
  }
  clos.rails = entry.rails;
  clos.leaves = entry.servers / clos.hosts_per_leaf * entry.rails;
  if (clos.spines == 0) clos.spines = clos.hosts_per_leaf;
}

std::vector<TopologyShape> make_topology_shapes() {
  using namespace keys;
  std::vector<TopologyShape> shapes;
  const auto add = [&](const std::string& name, std::string help, const Rows& own,
                       decltype(TopologyShape::complete) complete) {
    const Rows first{read_elsewhere("shape", Shape::choice({name}), std::move(help)).required_like(name)};
    const Rows last{
        key("host_speed", &ShapeEntry::host_speed, speed_type(), "The speed of the hosts' links").by_default("`speed`"),
        changed_links_row()};
    shapes.push_back({name, {"A " + name + " topology", join({first, own, default_link_rows(), last})}, complete});
  };
  const auto nothing_more = [](const ShapeEntry& /*entry*/, Clos& /*clos*/) {};
  const Key hosts_per_leaf = key("hosts_per_leaf", &Clos::hosts_per_leaf, node_count, "The hosts on each leaf");
  const Key spines = key("spines", &Clos::spines, node_count, "The number of spines");
  const Key oversubscription =
      key("oversubscription", &ShapeEntry::oversubscription, ratio_type(),
          "Sets the uplinks' speed, so that a leaf's hosts have this many times its uplinks' bandwidth");
  add("star", "One switch", {key("hosts", &Clos::hosts_per_leaf, node_count, "The number of hosts").required_like("4")},
      nothing_more);
  add("leaf-spine", "A link from each leaf to each spine",
      {key("leaves", &Clos::leaves, node_count, "The number of leaves").required_like("4"),
       Key{spines}.required_like("4"), Key{hosts_per_leaf}.required_like("4"), oversubscription},
      nothing_more);
  add("fat-tree", "k pods of k/2 leaves and k/2 spines, under k²/4 cores",
      {key("k", &ShapeEntry::k, Integer{2, Topology::max_ports}, "The ports of each switch: an even number")
           .required_like("4"),
       Key{hosts_per_leaf}.by_default("k/2"), oversubscription,
       key("core_speed", &ShapeEntry::core_speed, speed_type(), "The speed of the cores' links").by_default("`speed`")},
      complete_fat_tree);
  add("rail",
      "A host for each server and rail. Each group of servers has a leaf for each rail, which links to every spine",
      {key("servers", &ShapeEntry::servers, node_count, "The number of servers").required_like("4"),
       key("rails", &ShapeEntry::rails, node_count, "The hosts in each server"),
       key("servers_per_leaf", &ShapeEntry::servers_per_leaf, node_count, "The servers in each group")
           .by_default("all"),
       Key{spines}.by_default("as many as a leaf has hosts"), oversubscription},
      complete_rail);
  return shapes;
}

const std::vector<TopologyShape>& topology_shapes() {
  static const std::vector<TopologyShape> shapes = make_topology_shapes();
  return shapes;
}

const keys::Table& listed_topology_keys() {
  static const keys::Table table{
      "A topology of listed links",
      keys::join({{links_row("Every link").required_like("[{ends: [h0, leaf0]}]")}, default_link_rows()})};
  return table;
}

const keys::Table& file_topology_keys() {
  static const keys::Table table{
      "A topology from a file",
      {keys::read_elsewhere("file", keys::Shape::scalar("path"), "A topology in HPCC's format or in htsim's")
           .required_like("topology.txt"),
       changed_links_row()}};
  return table;
}

Rate uplink_speed(const keys::Given<double>& oversubscription, const Clos& clos) {
  const double offered = static_cast<double>(clos.host_links.speed.bits_per_second * clos.hosts_per_leaf);
  const Rate speed{std::llround(offered / *oversubscription / static_cast<double>(clos.spines))};
  return speed_type().read({Setting::Kind::scalar, {}, to_text(speed), {}, oversubscription.setting->origin});
}

Topology read_shape(const Setting& setting, const Setting& name) {
  std::vector<std::string> names;
  for (const TopologyShape& shape : topology_shapes()) names.push_back(shape.name);
  const TopologyShape& shape = topology_shapes()[name.choice_among(names)];
  Clos clos;
  LinkKind kind;
  ShapeEntry entry;
  shape.table.read(setting, clos, kind, entry);
  shape.complete(entry, clos);
  clos.host_links = {entry.host_speed.value_or(kind.speed), kind.delay};
  clos.uplinks = {entry.oversubscription ? uplink_speed(entry.oversubscription, clos) : kind.speed, kind.delay};
  clos.core_links = {entry.core_speed.value_or(kind.speed), kind.delay};
  return clos.build(setting.origin);
}

std::span<const Setting> read_ends(const Setting& link) {
  link_keys().check_names(link);
  const Setting& ends = required(link, "ends", "[h0, leaf0]");
  if (ends.items().size() != 2) ends.fail("a link has two ends; write them like [h0, leaf0]");
  return ends.items();
}

LinkKind read_link_kind(const Setting& link, LinkKind defaults) {
  link_keys().read_known(link, defaults);
  return defaults;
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
  // `shape` and `file` may be there with no value, as --set leaves a key that it removes.
  std::vector<std::string> names = listed_topology_keys().names_except({});
  names.insert(names.end(), {"shape", "file"});
  setting.allow_keys_among(names);
  Topology topology;
  add_named_nodes(links, topology);
  LinkKind kind;
  listed_topology_keys().read_known(setting, kind);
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

keys::Shape topology_shape() {
  std::vector<keys::Shape> forms;
  for (const TopologyShape& shape : topology_shapes()) forms.push_back(keys::Shape::map(shape.table));
  forms.push_back(keys::Shape::map(listed_topology_keys()));
  forms.push_back(keys::Shape::map(file_topology_keys()));
  return keys::Shape::either(std::move(forms));
}

void read_topology(const Setting& setting, const std::filesystem::path& folder, Lab& lab) {
  if (const Setting* path = setting.find("file")) {
    if (const Setting* shape = setting.find("shape"))
      shape->fail("the topology comes from a file; remove one of the two");
    file_topology_keys().check_names(setting);
    TextFile file{*path, folder};
    if (file.starts_with_a_number()) {
      read_hpcc_topology(file, lab);
    } else {
      read_htsim_topology(file, lab);
    }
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
