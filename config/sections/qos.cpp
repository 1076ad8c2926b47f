#include "config/sections/qos.hpp"

#include <algorithm>
#include <set>

#include "config/sections/priorities.hpp"
#include "config/sections/qos_presets.hpp"
#include "config/switch_types.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

struct QosEntry {
  keys::Deferred priorities;
  keys::Given<Bytes> buffer;
  keys::Deferred by_speed;
};

const keys::Table& watchdog_keys() {
  using namespace keys;
  constexpr const char* default_time = "200ms, or two full pauses if that is longer";
  static const Table table{"The PFC watchdog",
                           {
                               key("detect", &WatchdogTimes::detect, duration(1ns, 1h),
                                   "How long a lossless queue may hold frames and send none before the watchdog trips")
                                   .by_default(default_time),
                               key("restore", &WatchdogTimes::restore, duration(1ns, 1h),
                                   "How long no XOFF must come before the port obeys pauses again")
                                   .by_default(default_time),
                           }};
  return table;
}

/// The value must hold the default times when it is read.
keys::Type<std::optional<WatchdogTimes>> watchdog_type() {
  const auto reader = [](const Setting& setting, std::optional<WatchdogTimes>& times) {
    if (setting.kind != Setting::Kind::scalar) {
      watchdog_keys().read(setting, *times);
    } else if (!setting.boolean()) {
      times.reset();
    }
  };
  return {keys::Shape::either({keys::Shape::boolean(), keys::Shape::map(watchdog_keys())}), reader,
          [](const std::optional<WatchdogTimes>& times) { return times ? watchdog_keys().show(*times) : Json(false); }};
}

keys::Type<std::string> preset_type() {
  return {keys::Shape::choice({preset_names.begin(), preset_names.end()}),
          [](const Setting& setting) { return preset_names[setting.choice_among(preset_names)]; },
          [](const std::string& name) { return name; }};
}

/// The keys that only the top-level `qos` may have.
const keys::Table& shared_qos_keys() {
  using namespace keys;
  constexpr std::size_t max_speeds = 64;
  static const Table table{
      "QoS for the whole switch",
      {
          key("buffer", &QosEntry::buffer, any_size(),
              "The whole switch's buffer. It must hold every reserve and headroom, and a shared frame for each port")
              .by_default("what the ports need"),
          key("by_speed", &QosEntry::by_speed, Shape::named("SPEED", Shape::map(port_qos_keys())),
              "What differs on the ports of one speed")
              .at_most(max_speeds, "more than {} speeds are listed"),
      }};
  return table;
}

void check_port_qos_names(const Setting& qos) {
  for (const keys::Key& row : shared_qos_keys().rows()) {
    if (const Setting* misplaced = qos.find(row.name))
      misplaced->fail("this is for the whole switch; move it to the top qos");
  }
  port_qos_keys().check_names(qos);
}

const Setting* for_speed(const Setting& of_switch, std::optional<Rate> speed) {
  const Setting* by_speed = of_switch.find("by_speed");
  if (by_speed == nullptr) return nullptr;
  const auto entries = by_speed->entries();
  const auto found =
      std::ranges::find_if(entries, [&](const Setting& e) { return speed_type().read(e.key_as_value()) == speed; });
  return found == entries.end() || found->kind == Setting::Kind::nothing ? nullptr : &*found;
}

/// Reads a map whose layers have been merged.
QosEntry read_merged_qos(const Setting& merged, PortQos& qos) {
  PortProfile& profile = qos.profile;
  profile.nominal_speed = profile.speed.value_or(default_nominal_speed);
  profile.watchdog = default_watchdog(profile.nominal_speed);
  QosEntry entry;
  switch_qos_keys().read(merged, qos, profile, entry);
  apply_preset(qos);
  if (entry.priorities) read_priorities(*entry.priorities, qos);
  return entry;
}

}  // namespace

const keys::Table& port_qos_keys() {
  using namespace keys;
  static const Table table{
      "QoS of a port",
      {
          key("preset", &PortQos::preset, preset_type(),
              "The priorities to start from. Routed ports of the edge transport start from `uet`"),
          key("base_rtt", &PortQos::base_rtt, duration(1ns, 30s),
              "The fabric's round trip. Times the port's speed, it is the BDP that the `uet` preset scales from")
              .by_default("12us, or 1ms at 10G or less, plus twice the port's `delay`")
              .never_shown(),
          key("trust", &PortProfile::trust, choice<Trust>({"dscp", "pcp"}),
              "The field that gives a frame its priority. A frame without it goes by its PCP, or else to priority 0"),
          key("watchdog", &PortProfile::watchdog, watchdog_type(),
              "Drops a lossless priority's frames while its queue is stuck, so that a pause storm does not spread")
              .by_default("`true`"),
          key("priorities", &QosEntry::priorities, Shape::named("PRIORITY", Shape::map(priority_keys())),
              "What differs from the preset, for priorities 0 to 7"),
          key("telemetry", &PortProfile::telemetry, boolean(), "Fills in HPCC's probes, which are weft's extension")
              .hidden_by_default(),
      }};
  return table;
}

const keys::Table& switch_qos_keys() {
  static const keys::Table table{"QoS of the switch", keys::join({port_qos_keys().rows(), shared_qos_keys().rows()})};
  return table;
}

void read_switch_qos(const Setting& qos, SwitchConfig& config) {
  PortQos of_any_port;
  const QosEntry entry = read_merged_qos(qos, of_any_port);
  if (entry.buffer) {
    config.buffer = *entry.buffer;
    config.buffer_origin = entry.buffer.setting->origin;
  }
  if (!entry.by_speed) return;
  std::set<Rate> seen;
  for (const Setting& layer : entry.by_speed->entries()) {
    const Rate speed = speed_type().read(layer.key_as_value());
    if (!seen.insert(speed).second) layer.fail("the speed " + to_text(speed) + " is listed twice; remove one");
    check_port_qos_names(layer);
    PortQos at_speed;
    at_speed.profile.speed = speed;
    read_port_qos(&qos, nullptr, at_speed);
  }
}

void read_port_qos(const Setting* of_switch, const Setting* of_port, PortQos& qos) {
  Setting merged;
  if (of_switch != nullptr) {
    merged = *of_switch;
    if (const Setting* layer = for_speed(*of_switch, qos.profile.speed)) merged.merge(*layer);
  }
  if (of_port != nullptr) {
    check_port_qos_names(*of_port);
    merged.merge(*of_port);
  }
  read_merged_qos(merged, qos);
}

Json show_switch_qos(const QosPlan& plan) {
  QosEntry entry;
  entry.buffer.emplace(plan.buffer);
  return shared_qos_keys().show(entry);
}

Json show_port_qos(const PortQos& qos, const PortProfile& in_effect) {
  QosEntry entry;
  entry.priorities.shown = show_priorities(qos, in_effect);
  return port_qos_keys().show(qos, in_effect, entry);
}

}  // namespace weft
