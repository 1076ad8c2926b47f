#include "config/sections/qos_presets.hpp"

#include <algorithm>

#include "net/pfc_frame.hpp"
#include "net/trimming.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr Priority trimmed_priority = 5;
constexpr Priority cnp_priority = 6;

void add_uet_classes(PortQos& qos) {
  PortProfile& profile = qos.profile;
  profile.by_dscp[uet::dscp::trimmable] = profile.by_dscp[uet::dscp::trimmable_resend] = uet_priority;
  profile.by_dscp[uet::dscp::trimmed] = profile.by_dscp[uet::dscp::trimmed_at_last_hop] = trimmed_priority;
  profile.by_dscp[uet::dscp::control] = cnp_priority;
  const Bytes bdp = bandwidth_delay(qos);
  profile.priorities[uet_priority].ecn = {bdp / 5, 4 * bdp / 5, {1}};
  profile.priorities[uet_priority].trim = bdp;
}

/// InfiniBand has two data lanes, and all that a host sends goes in one of them.
void make_lanes(PortProfile& profile) {
  profile.by_dscp[48] = 0;
  profile.priorities[roce_priority].ecn.reset();
  profile.credited.add(0);
  profile.credited.add(roce_priority);
}

}  // namespace

void apply_preset(PortQos& qos) {
  PortProfile& profile = qos.profile;
  for (PriorityProfile& priority : profile.priorities) priority.weight = default_weight;
  std::fill_n(profile.by_dscp.begin() + 24, 8, roce_priority);
  profile.by_dscp[48] = cnp_priority;
  profile.lossless.set(roce_priority, qos.preset == "roce");
  profile.priorities[roce_priority].ecn = default_ecn(profile.nominal_speed);
  profile.priorities[cnp_priority].strict = true;
  profile.priorities[control_priority].strict = true;
  if (qos.preset == "uet") add_uet_classes(qos);
  if (qos.preset == "infiniband") make_lanes(profile);
}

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

/// With no `base_rtt`, a port that is slow enough to be live gets the round trip of a software fabric.
Bytes bandwidth_delay(const PortQos& qos) {
  const Rate speed = qos.profile.nominal_speed;
  if (qos.base_rtt) return std::max(speed * *qos.base_rtt, kilobytes(20));
  return std::max(speed * ((speed <= gbps(10) ? Duration{1ms} : 12us) + 2 * qos.profile.delay), kilobytes(100));
}

}  // namespace weft
