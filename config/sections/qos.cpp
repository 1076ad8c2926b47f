#include "config/sections/qos.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "net/pfc_frame.hpp"
#include "net/trimming.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr Priority trimmed_priority = 5;
constexpr Priority cnp_priority = 6;
constexpr Bytes largest_size = megabytes(16'000);

/// NVIDIA's 150 KB and 1.5 MB at 100G, kept at the same queueing delay. Slow ports still get room for a host's burst.
EcnCurve default_ecn(Rate speed) {
  const Bytes min = std::max(speed * 12us, kilobytes(30));
  return {min, 10 * min, {0.2}};
}

/// SONiC's 200 ms, but never so short that a slow link's single pause, or the gap between two, would decide.
WatchdogTimes default_watchdog(Rate speed) {
  const auto two_pauses = std::chrono::ceil<std::chrono::milliseconds>(2 * pause_time(PfcFrame::xoff_quanta, speed));
  const Duration time = std::max(200ms, two_pauses);
  return {time, time};
}

/// What UET's thresholds are shares of. With no round trip given, a port slow enough to be live gets software's.
Bytes bandwidth_delay(const PortQos& qos) {
  const Rate speed = qos.profile.nominal_speed;
  if (qos.base_rtt) return std::max(speed * *qos.base_rtt, kilobytes(20));
  return std::max(speed * ((speed <= gbps(10) ? Duration{1ms} : 12us) + 2 * qos.profile.delay), kilobytes(100));
}

void add_uet_classes(PortQos& qos) {
  PortProfile& profile = qos.profile;
  profile.by_dscp[uet::dscp::trimmable] = profile.by_dscp[uet::dscp::trimmable_resend] = uet_priority;
  profile.by_dscp[uet::dscp::trimmed] = profile.by_dscp[uet::dscp::trimmed_at_last_hop] = trimmed_priority;
  profile.by_dscp[uet::dscp::control] = cnp_priority;
  const Bytes bdp = bandwidth_delay(qos);
  profile.priorities[uet_priority].ecn = {bdp / 5, 4 * bdp / 5, {1}};
  profile.priorities[uet_priority].trim = bdp;
}

/// Two data lanes, and nothing that a host sends is outside them.
void make_lanes(PortProfile& profile) {
  profile.by_dscp[48] = 0;
  profile.priorities[roce_priority].ecn.reset();
  profile.credited.add(0);
  profile.credited.add(roce_priority);
}

PortQos preset_for(const Setting& settings, const PortTraits& port) {
  const std::array<std::string, 4> presets{"roce", "uet", "lossy", "infiniband"};
  const std::optional<Rate> speed = port.speed;
  const Setting* name = settings.find("preset");
  PortQos qos;
  qos.preset = name != nullptr ? presets[name->choice_among(presets)] : port.usual_preset;
  if (const Setting* rtt = settings.find("base_rtt")) qos.base_rtt = rtt->parse_within(parse_duration, 1ns, 30s);
  const bool lossless = qos.preset == "roce";
  PortProfile& profile = qos.profile;
  profile.speed = speed;
  profile.delay = port.delay;
  profile.nominal_speed = speed.value_or(default_nominal_speed);
  profile.watchdog = default_watchdog(profile.nominal_speed);
  for (PriorityProfile& priority : profile.priorities) priority.weight = 50;
  std::fill_n(profile.by_dscp.begin() + 24, 8, roce_priority);
  profile.by_dscp[48] = cnp_priority;
  profile.lossless.set(roce_priority, lossless);
  profile.priorities[roce_priority].ecn = default_ecn(profile.nominal_speed);
  profile.priorities[cnp_priority].strict = true;
  profile.priorities[control_priority].strict = true;
  if (qos.preset == "uet") add_uet_classes(qos);
  if (qos.preset == "infiniband") make_lanes(profile);
  return qos;
}

std::optional<Bytes> read_size(const Setting& map, std::string_view key) {
  const Setting* size = map.find(key);
  return size != nullptr ? std::optional{size->parse_within(parse_bytes, Bytes{}, largest_size)} : std::nullopt;
}

std::optional<EcnCurve> read_ecn(const Setting& ecn, EcnCurve curve) {
  if (ecn.kind == Setting::Kind::scalar) return ecn.boolean() ? std::optional{curve} : std::nullopt;
  ecn.allow_keys({"min", "max", "probability"});
  const std::optional<Bytes> min = read_size(ecn, "min");
  const std::optional<Bytes> max = read_size(ecn, "max");
  // A threshold that is left out gives way to the one that is given.
  curve.min = min.value_or(max && *max < curve.min ? *max / 10 : curve.min);
  curve.max = max.value_or(curve.min > curve.max ? 10 * curve.min : curve.max);
  if (curve.min > curve.max) {
    ecn.fail("min (" + to_text(curve.min) + ") is above max (" + to_text(curve.max) + "); swap them");
  }
  if (const Setting* chance = ecn.find("probability")) curve.probability = chance->parse(parse_probability);
  return curve;
}

/// For a key that takes true, false or a size.
bool is_size(const Setting& setting) {
  return !setting.text().empty() && std::isdigit(static_cast<unsigned char>(setting.text().front())) != 0;
}

std::optional<Bytes> read_trim(const Setting& trim, const PortQos& qos) {
  if (is_size(trim)) return trim.parse_within(parse_bytes, Bytes{1}, largest_size);
  return trim.boolean() ? std::optional{bandwidth_delay(qos)} : std::nullopt;
}

double read_alpha(const Setting& setting) {
  const auto number = [](std::string_view text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc{} && end == text.end() ? value : 0;
  };
  const std::vector<std::string_view> parts = split(setting.text(), '/');
  const double divisor = parts.size() == 2 ? number(parts[1]) : 1;
  const double alpha = parts.size() <= 2 && divisor > 0 ? number(parts[0]) / divisor : 0;
  if (alpha >= 1.0 / 1024 && alpha <= 1024) return alpha;
  setting.fail(quote(setting.scalar) + " is not a number from 1/1024 to 1024; write it like 1, 0.25 or 1/8");
}

/// Whichever of PFC and credits is asked for takes the place of the preset's.
void read_flow_control(const Setting& entry, Priority priority, PortQos& qos) {
  PortProfile& port = qos.profile;
  const Setting* pfc = entry.find("pfc");
  if (pfc != nullptr) port.lossless.set(priority, pfc->boolean());
  if (port.lossless.has(priority)) port.credited.remove(priority);
  const Setting* credits = entry.find("credits");
  if (credits == nullptr) return;
  port.credited.set(priority, is_size(*credits) || credits->boolean());
  if (!port.credited.has(priority)) return;
  if (pfc != nullptr && pfc->boolean()) credits->fail("a priority has pauses or credits; remove one of the two");
  if (priority == control_priority)
    credits->fail("priority 7 is the management lane, which must never wait for credit");
  port.lossless.remove(priority);
  if (is_size(*credits)) qos.sizes[priority].credits = credits->parse_within(parse_bytes, Bytes{1}, largest_size);
  qos.sizes[priority].credits_origin = credits->origin;
}

void read_priority(const Setting& entry, Priority priority, PortQos& qos) {
  entry.allow_keys(
      {"dscp", "pfc", "credits", "strict", "weight", "ecn", "trim", "alpha", "reserved", "headroom", "xoff", "xon"});
  PriorityProfile& profile = qos.profile.priorities[priority];
  read_flow_control(entry, priority, qos);
  if (const Setting* weight = entry.find("weight")) {
    profile.weight = static_cast<unsigned>(weight->integer(1, 1000));
    profile.strict = false;
  }
  if (const Setting* strict = entry.find("strict")) profile.strict = strict->boolean();
  if (const Setting* ecn = entry.find("ecn")) {
    profile.ecn = read_ecn(*ecn, profile.ecn.value_or(default_ecn(qos.profile.nominal_speed)));
  }
  if (const Setting* trim = entry.find("trim")) {
    profile.trim = read_trim(*trim, qos);
    if (profile.trim && qos.profile.flow_controlled().has(priority))
      trim->fail("a priority with pfc or credits loses nothing; remove one of the two");
  }
  if (qos.profile.flow_controlled().has(priority)) profile.trim.reset();
  if (const Setting* alpha = entry.find("alpha")) profile.alpha = read_alpha(*alpha);
  profile.xoff = read_size(entry, "xoff");
  profile.xon = read_size(entry, "xon");
  if (profile.xoff && qos.profile.credited.has(priority)) {
    entry.find("xoff")->fail("a priority with credits never pauses; remove this, or add pfc: true");
  }
  if (profile.xoff && profile.xon && *profile.xon >= *profile.xoff) {
    entry.find("xon")->fail("xon must be below xoff (" + to_text(*profile.xoff) + "), by two frames or more");
  }
  qos.sizes[priority].reserved = read_size(entry, "reserved");
  qos.sizes[priority].headroom = read_size(entry, "headroom");
  if (const Setting* headroom = entry.find("headroom")) qos.sizes[priority].headroom_origin = headroom->origin;
}

void read_priorities(const Setting& priorities, PortQos& qos) {
  std::array<std::optional<Priority>, dscp_count> claimed;
  PrioritySet seen;
  for (const Setting& entry : priorities.entries()) {
    const auto priority = static_cast<Priority>(entry.key_as_value().integer(0, priority_count - 1));
    if (seen.has(priority)) entry.fail("this priority is listed twice; remove one");
    seen.add(priority);
    read_priority(entry, priority, qos);
    const Setting* dscps = entry.find("dscp");
    if (dscps == nullptr) continue;
    // The list replaces the preset's, whose other code points fall back to priority 0.
    std::ranges::replace(qos.profile.by_dscp, priority, Priority{0});
    for (const std::int64_t value : dscps->integers(0, dscp_count - 1)) {
      const auto dscp = static_cast<std::size_t>(value);
      if (claimed[dscp]) {
        dscps->fail("DSCP " + std::to_string(dscp) + " already goes to priority " + std::to_string(*claimed[dscp]) +
                    "; remove it from one of the lists");
      }
      claimed[dscp] = qos.profile.by_dscp[dscp] = priority;
    }
  }
}

void read_watchdog(const Setting& watchdog, std::optional<WatchdogTimes>& times) {
  if (watchdog.kind == Setting::Kind::scalar) {
    if (!watchdog.boolean()) times.reset();
    return;
  }
  watchdog.allow_keys({"detect", "restore"});
  if (const Setting* detect = watchdog.find("detect")) times->detect = detect->parse_within(parse_duration, 1ns, 1h);
  if (const Setting* restore = watchdog.find("restore")) {
    times->restore = restore->parse_within(parse_duration, 1ns, 1h);
  }
}

void check_port_keys(const Setting& qos) {
  for (const char* key : {"buffer", "by_speed"}) {
    if (const Setting* misplaced = qos.find(key))
      misplaced->fail("this is for the whole switch; move it to the top qos");
  }
  qos.allow_keys({"preset", "base_rtt", "trust", "priorities", "watchdog", "telemetry"});
}

const Setting* for_speed(const Setting& of_switch, std::optional<Rate> speed) {
  const Setting* by_speed = of_switch.find("by_speed");
  if (by_speed == nullptr) return nullptr;
  const auto entries = by_speed->entries();
  const auto found =
      std::ranges::find_if(entries, [&](const Setting& e) { return read_speed(e.key_as_value()) == speed; });
  return found == entries.end() || found->kind == Setting::Kind::nothing ? nullptr : &*found;
}

}  // namespace

Rate read_speed(const Setting& setting) { return setting.parse_within(parse_rate, Rate{10'000}, gbps(12'800)); }

void check_switch_qos(const Setting& qos) {
  qos.allow_keys({"preset", "base_rtt", "buffer", "trust", "priorities", "watchdog", "telemetry", "by_speed"});
  read_port_qos(&qos, nullptr, {});
  const Setting* by_speed = qos.find("by_speed");
  if (by_speed == nullptr) return;
  constexpr std::size_t max_speeds = 64;
  if (by_speed->entries().size() > max_speeds) by_speed->fail("more than 64 speeds are listed");
  std::set<Rate> seen;
  for (const Setting& entry : by_speed->entries()) {
    const Rate speed = read_speed(entry.key_as_value());
    if (!seen.insert(speed).second) entry.fail("the speed " + to_text(speed) + " is listed twice; remove one");
    check_port_keys(entry);
    read_port_qos(&qos, nullptr, {speed});
  }
}

PortQos read_port_qos(const Setting* of_switch, const Setting* of_port, const PortTraits& port) {
  Setting merged;
  if (of_switch != nullptr) {
    merged = *of_switch;
    if (const Setting* layer = for_speed(*of_switch, port.speed)) merged.merge(*layer);
  }
  if (of_port != nullptr) {
    check_port_keys(*of_port);
    merged.merge(*of_port);
  }
  PortQos qos = preset_for(merged, port);
  if (const Setting* trust = merged.find("trust"))
    qos.profile.trust = static_cast<Trust>(trust->choice({"dscp", "pcp"}));
  if (const Setting* priorities = merged.find("priorities")) read_priorities(*priorities, qos);
  if (const Setting* watchdog = merged.find("watchdog")) read_watchdog(*watchdog, qos.profile.watchdog);
  if (const Setting* telemetry = merged.find("telemetry")) qos.profile.telemetry = telemetry->boolean();
  return qos;
}

}  // namespace weft
