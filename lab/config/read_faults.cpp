#include "lab/config/read_faults.hpp"

#include <algorithm>

#include "config/switch_types.hpp"
#include "lab/config/entries.hpp"
#include "lab/config/read_hosts.hpp"
#include "lab/model/fault_text.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;
using Effects = std::vector<Fault::Effect>;

struct LinkFaultEntry {
  keys::Deferred link;
  keys::Deferred direction;
  keys::Given<bool> down;
  keys::Given<Rate> speed;
  std::optional<Probability> loss;
  std::optional<Probability> duplicate;
  std::optional<Duration> delay;
  std::optional<LinkReordering> reorder;
  std::optional<ChosenDrop> drop;
};

struct HostFaultEntry {
  keys::Deferred host;
  std::optional<Rate> receive_rate;
  std::optional<PauseStorm> pause_storm;
};

struct ReorderEntry {
  Probability chance;
  Duration held = 5us;
};

/// A fault is never shown as keys, since a lab's results describe it in words.
constexpr auto show_nothing = [](const auto& /*effect*/) { return Json(); };

keys::Type<LinkReordering> reordering_type() {
  using namespace keys;
  static const Table table{
      "Reordering",
      {
          key("probability", &ReorderEntry::chance, probability(), "The share of frames that is held back")
              .required_like("1%"),
          key("delay", &ReorderEntry::held, duration(1ns, 1s), "How long each is held"),
      }};
  const auto reader = [](const Setting& setting) {
    const ReorderEntry entry = setting.kind == Setting::Kind::map ? table.read_as<ReorderEntry>(setting)
                                                                  : ReorderEntry{probability().read(setting)};
    return LinkReordering{entry.chance, entry.held};
  };
  return {Shape::either({probability().shape(), Shape::map(table)}), reader, show_nothing};
}

std::vector<std::int64_t> read_drop_places(const Setting& nth, keys::Integer range) {
  std::vector<std::int64_t> places;
  for (const Setting& item : nth.items()) places.push_back(range.read(item));
  if (places.empty()) nth.fail("this chooses no frame; write it like 10 or [10, 20]");
  std::ranges::sort(places);
  return places;
}

keys::Type<ChosenDrop> chosen_drop_type() {
  using namespace keys;
  static constexpr Integer place{1, std::int64_t{1} << 60};
  static const Table table{"A chosen drop",
                           {
                               key("match", &ChosenDrop::match, choice<ChosenDrop::Match>(drop_match_names),
                                   "The kind of frame to count. `last` is the last packet of a message"),
                               key("nth", &ChosenDrop::places,
                                   {Shape::list(place.shape()),
                                    [](const Setting& nth) { return read_drop_places(nth, place); }, show_nothing},
                                   "Which of those frames to drop")
                                   .required_like("10"),
                           }};
  return map_of<ChosenDrop>(table);
}

keys::Type<PauseStorm> pause_storm_type() {
  static constexpr keys::Integer priorities{0, priority_count - 1};
  const auto reader = [](const Setting& setting) {
    PauseStorm storm;
    if (setting.kind == Setting::Kind::scalar && !keys::starts_with_digit(setting)) {
      if (!setting.boolean()) setting.fail("a storm ends at its fault's until; remove this, and add until there");
      return storm;
    }
    for (const Priority priority : keys::integer_list<Priority>(priorities).read(setting))
      storm.priorities.add(priority);
    if (storm.priorities.empty()) setting.fail("this names no priority; write true, or a list like [3]");
    return storm;
  };
  return {keys::Shape::either({keys::Shape::boolean(), keys::integer_list_shape(priorities)}), reader, show_nothing};
}

keys::Rows fault_time_rows() {
  return {keys::key("at", &Fault::at, time_type(), "When the fault begins"),
          keys::key("until", &Fault::until, time_type(), "When the fault ends").by_default("never")};
}

const keys::Table& link_fault_keys() {
  using namespace keys;
  static const Table table{
      "A fault on a link",
      join({fault_time_rows(),
            {
                key("link", &LinkFaultEntry::link, Shape::scalar("link like `leaf0-spine1`"), "The link")
                    .required_like("leaf0-spine1"),
                key("direction", &LinkFaultEntry::direction,
                    Shape::scalar("`both`, `forward`, `reverse` or a link's name"),
                    "The way that has the fault. `forward` is the way in which `link` is written")
                    .by_default("`both`"),
                key("down", &LinkFaultEntry::down, boolean(), "Takes the link down, in both directions"),
                key("speed", &LinkFaultEntry::speed, speed_type(), "Slows the link to this speed"),
                key("loss", &LinkFaultEntry::loss, probability(), "The share of frames that is lost"),
                key("duplicate", &LinkFaultEntry::duplicate, probability(), "The share of frames that arrives twice"),
                key("delay", &LinkFaultEntry::delay, duration(0ns, 1s), "Adds to the link's delay"),
                key("reorder", &LinkFaultEntry::reorder, reordering_type(), "The share of frames that is held back"),
                key("drop", &LinkFaultEntry::drop, chosen_drop_type(), "Drops chosen frames"),
            }})};
  return table;
}

const keys::Table& host_fault_keys() {
  using namespace keys;
  static const Table table{
      "A fault on hosts",
      join({fault_time_rows(),
            {
                key("host", &HostFaultEntry::host, host_set_shape(), "The hosts").required_like("h0"),
                key("receive_rate", &HostFaultEntry::receive_rate, speed_type(),
                    "Each host takes frames no faster than this"),
                key("pause_storm", &HostFaultEntry::pause_storm, pause_storm_type(),
                    "The priorities that each host keeps paused. `true` is that of its own traffic"),
            }})};
  return table;
}

std::vector<WireId> read_wires(const LinkFaultEntry& entry, const Topology& topology) {
  const WireId wire = entry.link->parse([&](std::string_view name) { return topology.wire_named(name); });
  const keys::Deferred& direction = entry.direction;
  if (!direction) return {wire, reverse_of(wire)};
  const std::size_t choice = direction->choice({"both", "forward", "reverse", lower_case(topology.wire_name(wire)),
                                                lower_case(topology.wire_name(reverse_of(wire)))});
  if (choice == 0) return {wire, reverse_of(wire)};
  return {choice % 2 == 1 ? wire : reverse_of(wire)};
}

/// Fills in the fault's times and wires, and returns its effects.
Effects read_link_fault(const Setting& setting, const Topology& topology, Fault& fault) {
  LinkFaultEntry entry;
  link_fault_keys().read(setting, fault, entry);
  fault.wires = read_wires(entry, topology);
  Effects effects;
  if (entry.down) {
    if (!*entry.down) entry.down.fail("a link comes back at its fault's until; remove this, and add until there");
    if (fault.wires.size() == 1)
      entry.down.fail("a link goes down in both directions; remove direction, or use loss: 100%");
    effects.emplace_back(LinkDown{});
  }
  if (entry.speed) {
    const Rate nominal = topology.wires()[fault.wires[0]].speed;
    if (*entry.speed > nominal) entry.speed.fail("a fault cannot make a link faster than its " + to_text(nominal));
    effects.emplace_back(LinkSpeed{*entry.speed});
  }
  if (entry.loss) effects.emplace_back(LinkLoss{*entry.loss});
  if (entry.duplicate) effects.emplace_back(LinkDuplication{*entry.duplicate});
  if (entry.delay) effects.emplace_back(LinkDelay{*entry.delay});
  if (entry.reorder) effects.emplace_back(*entry.reorder);
  if (entry.drop) effects.emplace_back(*entry.drop);
  if (effects.empty())
    setting.fail("the fault does nothing; add down: true, speed, loss, duplicate, delay, reorder or drop");
  return effects;
}

Effects read_host_fault(const Setting& setting, const Topology& topology, Fault& fault) {
  HostFaultEntry entry;
  host_fault_keys().read(setting, fault, entry);
  for (const NodeId host : read_host_set(*entry.host, topology)) {
    for (const NicId nic : topology.nics_of(host)) fault.wires.push_back(topology.uplink_of(nic));
  }
  Effects effects;
  if (entry.receive_rate) effects.emplace_back(SlowReceiver{*entry.receive_rate});
  if (entry.pause_storm) effects.emplace_back(*entry.pause_storm);
  if (effects.empty()) setting.fail("the fault does nothing; add receive_rate or pause_storm: true");
  return effects;
}

}  // namespace

keys::Shape faults_shape() {
  using keys::Shape;
  return Shape::list(Shape::either({Shape::map(link_fault_keys()), Shape::map(host_fault_keys())}));
}

std::vector<Fault> read_faults(const Setting& faults, const Topology& topology) {
  std::vector<Fault> all;
  HostTally tally;
  for (const Setting& setting : keys::one_or_many(faults)) {
    Fault fault;
    Effects effects;
    if (setting.find("link") != nullptr) {
      effects = read_link_fault(setting, topology, fault);
    } else if (setting.find("host") != nullptr) {
      effects = read_host_fault(setting, topology, fault);
      tally.add(fault.wires.size(), setting);
    } else {
      setting.fail("the fault needs a link or a host; add one, like link: " +
                   topology.wire_name(topology.wire_count() - 2));
    }
    if (fault.until <= fault.at)
      setting.find("until")->fail("the fault would end before it begins; make until later than at");
    for (Fault::Effect& effect : effects) all.emplace_back(fault).effect = std::move(effect);
  }
  return all;
}

}  // namespace weft::lab
