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

std::vector<WireId> read_wires(const Setting& entry, const Setting& link, const Topology& topology) {
  const WireId wire = link.parse([&](std::string_view name) { return topology.wire_named(name); });
  const Setting* direction = entry.find("direction");
  if (direction == nullptr) return {wire, reverse_of(wire)};
  const std::size_t choice = direction->choice({"both", "forward", "reverse", lower_case(topology.wire_name(wire)),
                                                lower_case(topology.wire_name(reverse_of(wire)))});
  if (choice == 0) return {wire, reverse_of(wire)};
  return {choice % 2 == 1 ? wire : reverse_of(wire)};
}

LinkReordering read_reordering(const Setting& setting) {
  constexpr Duration default_hold = 5us;
  if (setting.kind != Setting::Kind::map) return {setting.parse(parse_probability), default_hold};
  setting.allow_keys({"probability", "delay"});
  const Setting* delay = setting.find("delay");
  return {required(setting, "probability", "1%").parse(parse_probability),
          delay != nullptr ? delay->parse_within(parse_duration, 1ns, 1s) : default_hold};
}

ChosenDrop read_chosen_drop(const Setting& setting) {
  setting.allow_keys({"match", "nth"});
  ChosenDrop drop;
  if (const Setting* match = setting.find("match")) {
    drop.match = static_cast<ChosenDrop::Match>(match->choice_among(drop_match_names));
  }
  const Setting& nth = required(setting, "nth", "10");
  for (const Setting& item : nth.items()) drop.places.push_back(item.integer(1, std::int64_t{1} << 60));
  if (drop.places.empty()) nth.fail("this chooses no frame; write it like 10 or [10, 20]");
  std::ranges::sort(drop.places);
  return drop;
}

Effects read_link_effects(const Setting& entry, const std::vector<WireId>& wires, const Topology& topology) {
  entry.allow_keys(
      {"at", "until", "link", "direction", "down", "speed", "loss", "duplicate", "delay", "reorder", "drop"});
  Effects effects;
  if (const Setting* down = entry.find("down")) {
    if (!down->boolean()) down->fail("a link comes back at its fault's until; remove this, and add until there");
    if (wires.size() == 1) down->fail("a link goes down in both directions; remove direction, or use loss: 100%");
    effects.emplace_back(LinkDown{});
  }
  if (const Setting* setting = entry.find("speed")) {
    const Rate speed = speed_type().read(*setting);
    const Rate nominal = topology.wires()[wires[0]].speed;
    if (speed > nominal) setting->fail("a fault cannot make a link faster than its " + to_text(nominal));
    effects.emplace_back(LinkSpeed{speed});
  }
  if (const Setting* loss = entry.find("loss")) effects.emplace_back(LinkLoss{loss->parse(parse_probability)});
  if (const Setting* copy = entry.find("duplicate"))
    effects.emplace_back(LinkDuplication{copy->parse(parse_probability)});
  if (const Setting* delay = entry.find("delay"))
    effects.emplace_back(LinkDelay{delay->parse_within(parse_duration, 0ns, 1s)});
  if (const Setting* reorder = entry.find("reorder")) effects.emplace_back(read_reordering(*reorder));
  if (const Setting* drop = entry.find("drop")) effects.emplace_back(read_chosen_drop(*drop));
  if (effects.empty())
    entry.fail("the fault does nothing; add down: true, speed, loss, duplicate, delay, reorder or drop");
  return effects;
}

PauseStorm read_pause_storm(const Setting& setting) {
  PauseStorm storm;
  if (setting.kind == Setting::Kind::scalar && !parse_unsigned(setting.scalar.substr(0, 1))) {
    if (!setting.boolean()) setting.fail("a storm ends at its fault's until; remove this, and add until there");
    return storm;
  }
  for (const std::int64_t priority : setting.integers(0, priority_count - 1))
    storm.priorities.add(static_cast<Priority>(priority));
  if (storm.priorities.empty()) setting.fail("this names no priority; write true, or a list like [3]");
  return storm;
}

Effects read_host_effects(const Setting& entry) {
  entry.allow_keys({"at", "until", "host", "receive_rate", "pause_storm"});
  Effects effects;
  if (const Setting* rate = entry.find("receive_rate")) effects.emplace_back(SlowReceiver{speed_type().read(*rate)});
  if (const Setting* storm = entry.find("pause_storm")) effects.emplace_back(read_pause_storm(*storm));
  if (effects.empty()) entry.fail("the fault does nothing; add receive_rate or pause_storm: true");
  return effects;
}

}  // namespace

std::vector<Fault> read_faults(const Setting& faults, const Topology& topology) {
  std::vector<Fault> all;
  HostTally tally;
  for (const Setting& entry : one_or_many(faults)) {
    Fault fault;
    if (const Setting* at = entry.find("at")) fault.at = read_time(*at);
    if (const Setting* until = entry.find("until")) {
      fault.until = read_time(*until);
      if (fault.until <= fault.at) until->fail("the fault would end before it begins; make until later than at");
    }
    Effects effects;
    if (const Setting* link = entry.find("link")) {
      fault.wires = read_wires(entry, *link, topology);
      effects = read_link_effects(entry, fault.wires, topology);
    } else if (const Setting* hosts = entry.find("host")) {
      for (const NodeId host : read_host_set(*hosts, topology)) {
        for (const NicId nic : topology.nics_of(host)) fault.wires.push_back(topology.uplink_of(nic));
      }
      tally.add(fault.wires.size(), entry);
      effects = read_host_effects(entry);
    } else {
      entry.fail("the fault needs a link or a host; add one, like link: " +
                 topology.wire_name(topology.wire_count() - 2));
    }
    for (Fault::Effect& effect : effects) all.emplace_back(fault).effect = std::move(effect);
  }
  return all;
}

}  // namespace weft::lab
