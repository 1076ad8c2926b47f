#include "config/sections/priorities.hpp"

#include <algorithm>
#include <charconv>

#include "config/keys/types.hpp"
#include "config/sections/qos_presets.hpp"

namespace weft {
namespace {

constexpr Bytes max_threshold = megabytes(16'000);

/// The keys that leave the preset's values alone unless they are given.
struct PriorityEntry {
  keys::Given<std::vector<unsigned>> dscp;
  std::optional<bool> pfc;
  std::optional<bool> strict;
  keys::Given<keys::OnOff<Bytes>> credits;
  std::optional<unsigned> weight;
  keys::Deferred ecn;
  keys::Given<keys::OnOff<Bytes>> trim;
};

struct EcnEntry {
  std::optional<Bytes> min;
  std::optional<Bytes> max;
  std::optional<Probability> probability;
};

const keys::Table& ecn_keys() {
  using namespace keys;
  static const Table table{
      "ECN marking",
      {
          key("min", &EcnEntry::min, size(Bytes{}, max_threshold), "The queue depth at which marking starts")
              .by_default("the preset's: 12us of line time, but at least 30KB"),
          key("max", &EcnEntry::max, size(Bytes{}, max_threshold), "The queue depth past which every frame is marked")
              .by_default("the preset's: ten times the default `min`"),
          key("probability", &EcnEntry::probability, probability(), "The chance of a mark at `max`")
              .by_default("the preset's: 20%"),
      }};
  return table;
}

std::optional<EcnCurve> read_ecn(const Setting& ecn, EcnCurve curve) {
  if (ecn.kind == Setting::Kind::scalar) return ecn.boolean() ? std::optional{curve} : std::nullopt;
  const auto [min, max, probability] = ecn_keys().read_as<EcnEntry>(ecn);
  // A threshold that is left out gives way to the one that is given.
  curve.min = min.value_or(max && *max < curve.min ? *max / 10 : curve.min);
  curve.max = max.value_or(curve.min > curve.max ? 10 * curve.min : curve.max);
  if (curve.min > curve.max) {
    ecn.fail("min (" + to_text(curve.min) + ") is above max (" + to_text(curve.max) + "); swap them");
  }
  curve.probability = probability.value_or(curve.probability);
  return curve;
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

/// Whichever of PFC and credits is asked for takes the place of the preset's flow control.
void apply_flow_control(const PriorityEntry& entry, Priority priority, PortQos& qos) {
  PortProfile& port = qos.profile;
  if (entry.pfc) port.lossless.set(priority, *entry.pfc);
  if (port.lossless.has(priority)) port.credited.remove(priority);
  if (!entry.credits) return;
  port.credited.set(priority, entry.credits->on);
  if (!entry.credits->on) return;
  if (entry.pfc.value_or(false)) entry.credits.fail("a priority has pauses or credits; remove one of the two");
  if (priority == control_priority)
    entry.credits.fail("priority 7 is the management lane, which must never wait for credit");
  port.lossless.remove(priority);
  qos.sizes[priority].credits = entry.credits->value;
  qos.sizes[priority].credits_origin = entry.credits.setting->origin;
}

void apply_trimming(const PriorityEntry& entry, Priority priority, PortQos& qos) {
  std::optional<Bytes>& depth = qos.profile.priorities[priority].trim;
  const bool is_lossless = qos.profile.flow_controlled().has(priority);
  if (entry.trim || is_lossless) depth.reset();
  if (!entry.trim || !entry.trim->on) return;
  if (is_lossless) entry.trim.fail("a priority with pfc or credits loses nothing; remove one of the two");
  depth = entry.trim->value.value_or(bandwidth_delay(qos));
}

void check_pause_levels(const Setting& setting, Priority priority, const PortProfile& port) {
  const PriorityProfile& profile = port.priorities[priority];
  if (!profile.xoff) return;
  if (port.credited.has(priority)) {
    setting.find("xoff")->fail("a priority with credits never pauses; remove this, or add pfc: true");
  }
  if (profile.xon && *profile.xon >= *profile.xoff) {
    setting.find("xon")->fail("xon must be below xoff (" + to_text(*profile.xoff) + "), by two frames or more");
  }
}

/// The priority that each DSCP has been given by the file so far.
using DscpClaims = std::array<std::optional<Priority>, dscp_count>;

void apply_dscps(const keys::Given<std::vector<unsigned>>& dscps, Priority priority, DscpClaims& claims,
                 PortProfile& port) {
  // The list replaces the preset's, whose other code points fall back to priority 0.
  std::ranges::replace(port.by_dscp, priority, Priority{0});
  for (const unsigned dscp : *dscps) {
    if (claims[dscp]) {
      dscps.fail("DSCP " + std::to_string(dscp) + " already goes to priority " + std::to_string(*claims[dscp]) +
                 "; remove it from one of the lists");
    }
    claims[dscp] = port.by_dscp[dscp] = priority;
  }
}

void read_priority(const Setting& setting, Priority priority, DscpClaims& claims, PortQos& qos) {
  PriorityProfile& profile = qos.profile.priorities[priority];
  PortQos::Sizes& sizes = qos.sizes[priority];
  PriorityEntry entry;
  priority_keys().read(setting, profile, sizes, entry);
  if (sizes.headroom) sizes.headroom_origin = setting.find("headroom")->origin;
  apply_flow_control(entry, priority, qos);
  profile.weight = entry.weight.value_or(profile.weight);
  profile.strict = entry.strict.value_or(profile.strict && !entry.weight);
  if (entry.ecn) profile.ecn = read_ecn(*entry.ecn, profile.ecn.value_or(default_ecn(qos.profile.nominal_speed)));
  apply_trimming(entry, priority, qos);
  check_pause_levels(setting, priority, qos.profile);
  if (entry.dscp) apply_dscps(entry.dscp, priority, claims, qos.profile);
}

Json show_priority(const PortQos& qos, const PortProfile& port, Priority priority) {
  const PriorityProfile& profile = port.priorities[priority];
  PriorityEntry entry;
  entry.dscp.emplace();
  // Priority 0 has whatever the others leave.
  for (unsigned dscp = 0; dscp < dscp_count && priority != 0; ++dscp) {
    if (port.by_dscp[dscp] == priority) entry.dscp->push_back(dscp);
  }
  entry.pfc = port.lossless.has(priority);
  entry.strict = profile.strict;
  if (port.credited.has(priority)) {
    entry.credits.emplace() = {true, port.credits[priority]};
  } else if (qos.preset == "infiniband") {
    entry.credits.emplace();
  }
  if (!profile.strict) entry.weight = profile.weight;
  const std::optional<EcnCurve>& ecn = profile.ecn;
  entry.ecn.shown = ecn ? ecn_keys().show(EcnEntry{ecn->min, ecn->max, ecn->probability}) : Json(false);
  entry.trim.emplace() = {profile.trim.has_value(), profile.trim};
  PortQos::Sizes sizes;
  sizes.reserved = profile.reserved;
  if (port.lossless.has(priority)) sizes.headroom = profile.headroom;
  return priority_keys().show(profile, sizes, entry);
}

}  // namespace

const keys::Table& priority_keys() {
  using namespace keys;
  static const Table table = [] {
    const Type<Bytes> threshold = size(Bytes{}, max_threshold);
    const Type<OnOff<Bytes>> boolean_or_size = boolean_or(size(Bytes{1}, max_threshold));
    const Type<double> alpha{Shape::scalar("number or fraction, 1/1024 to 1024"), read_alpha,
                             [](double value) { return value; }};
    const std::string from_preset = "the preset's";
    return Table{
        "A priority",
        {
            key("dscp", &PriorityEntry::dscp, integer_list<unsigned>({0, dscp_count - 1}),
                "The DSCPs that go to this priority, in place of the preset's list")
                .by_default(from_preset),
            key("pfc", &PriorityEntry::pfc, boolean(), "Makes the priority lossless: it sends pauses and obeys them")
                .by_default(from_preset),
            key("strict", &PriorityEntry::strict, boolean(),
                "Serves the priority before any weighted one. The highest strict priority goes first")
                .by_default(from_preset),
            key("credits", &PriorityEntry::credits, boolean_or_size,
                "Makes the priority lossless by credits, which only weft understands. `true` offers the size of the "
                "headroom")
                .by_default(from_preset),
            key("weight", &PriorityEntry::weight, Integer{1, 1000},
                "The priority's share of line bytes among the weighted ones. Giving a weight turns `strict` off")
                .by_default(std::to_string(default_weight)),
            key("ecn", &PriorityEntry::ecn, Shape::either({Shape::boolean(), Shape::map(ecn_keys())}),
                "Marks frames as the queue grows")
                .by_default(from_preset),
            key("trim", &PriorityEntry::trim, boolean_or_size,
                "The queue depth past which UET requests are cut to their headers. `true` is one BDP")
                .by_default(from_preset),
            key("alpha", &PriorityProfile::alpha, alpha,
                "The dynamic threshold: one port may hold this multiple of the shared pool's free bytes"),
            key("reserved", &PortQos::Sizes::reserved, threshold, "Buffer on each port that nothing else can take")
                .by_default("one frame, if the priority is in use"),
            key("headroom", &PortQos::Sizes::headroom, threshold,
                "Buffer for what arrives after a pause. Less than the link needs loads with a warning")
                .by_default("what the link needs"),
            key("xoff", &PriorityProfile::xoff, threshold,
                "A fixed level of ingress use at which to pause, or to drop if the priority is lossy")
                .by_default("dynamic"),
            key("xon", &PriorityProfile::xon, threshold, "A fixed level of ingress use at which to resume")
                .by_default("dynamic"),
        }};
  }();
  return table;
}

void read_priorities(const Setting& priorities, PortQos& qos) {
  DscpClaims claims;
  PrioritySet seen;
  for (const Setting& setting : priorities.entries()) {
    const auto priority = static_cast<Priority>(setting.key_as_value().integer(0, priority_count - 1));
    if (seen.has(priority)) setting.fail("this priority is listed twice; remove one");
    seen.add(priority);
    read_priority(setting, priority, claims, qos);
  }
}

Json show_priorities(const PortQos& qos, const PortProfile& in_effect) {
  Json priorities = object_with_room(priority_count);
  for (const Priority priority : PrioritySet::all()) {
    append(priorities, std::to_string(priority), show_priority(qos, in_effect, priority));
  }
  return priorities;
}

}  // namespace weft
