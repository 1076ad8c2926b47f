#include "config/plan_buffer.hpp"

#include <algorithm>

#include "qos/headroom.hpp"

namespace weft {
namespace {

constexpr Bytes max_buffer = megabytes(16'000);

Bytes rounded_up(Bytes size) {
  const Bytes step = size > megabytes(10) ? kilobytes(100) : kilobytes(1);
  return ((size.count + step.count - 1) / step.count) * step;
}

/// Each priority that frames are expected on gets one frame's room that no other traffic can take.
Bytes default_reserve(const PortProfile& port, Priority priority) {
  const bool in_use = port.trust == Trust::pcp || priority == 0 || port.lossless.has(priority) ||
                      std::ranges::count(port.by_dscp, priority) > 0;
  return in_use ? port.largest_charge() : Bytes{};
}

/// RSS may put all of a link's frames in any one queue, so each has the whole of a port's reserves and headroom.
std::int64_t groups_of(const PortProfile& port) { return static_cast<std::int64_t>(port.rx_queues()); }

/// A lane's default size is the link's headroom, which is enough to keep the link busy while credit makes its way back.
Bytes lane_size(const PortQos::Sizes& given, const PortProfile& port) {
  const Bytes min_size = 2 * port.largest_charge();
  if (given.credits && *given.credits < min_size) {
    given.credits_origin.fail("a lane needs room for two frames; use at least " + to_text(rounded_up(min_size)));
  }
  return in_cells(given.credits.value_or(link_headroom(port)));
}

/// Sets a port's reserves and headrooms as the link needs them, and returns their sum.
Bytes set_aside(const PortConfig& config, PortProfile& port, std::vector<std::string>& warnings) {
  Bytes total;
  for (const Priority priority : PrioritySet::all()) {
    const PortQos::Sizes& given = config.qos.sizes[priority];
    PriorityProfile& profile = port.priorities[priority];
    profile.reserved = given.reserved.value_or(default_reserve(port, priority));
    if (port.credited.has(priority)) {
      port.credits[priority] = lane_size(given, port);
      profile.reserved = std::max(profile.reserved, port.credits[priority]);
    }
    if (port.lossless.has(priority)) {
      const Bytes needed = link_headroom(port);
      profile.headroom = given.headroom.value_or(needed);
      if (profile.headroom < needed) {
        warnings.push_back(given.headroom_origin.describe(config.name + " can lose frames with this headroom; " +
                                                          to_text(rounded_up(needed)) + " would do"));
      }
    }
    total += profile.reserved + profile.headroom;
  }
  return groups_of(port) * total;
}

/// The default shared pool is large enough that every fixed threshold can be reached, and that a queue fed by one port,
/// which may take half of the pool, is marked in full well before that port is paused.
Bytes default_shared(const QosPlan& qos) {
  Bytes sum;
  Bytes deepest;
  for (const PortProfile& port : qos.ports) {
    if (port.vacant) continue;
    Bytes depth = std::max(port.nominal_speed * std::chrono::microseconds{120}, kilobytes(300));
    for (const PriorityProfile& profile : port.priorities) {
      if (profile.ecn) depth = std::max(depth, profile.ecn->max);
      if (profile.trim) depth = std::max(depth, 3 * *profile.trim / 2);
      if (profile.xoff) sum += groups_of(port) * (*profile.xoff + port.largest_charge());
    }
    sum += depth / 2;
    deepest = std::max(deepest, depth);
  }
  return std::max(sum, 4 * deepest);
}

/// The edge transport gets room for every port's traffic while a loss is repaired. Live, where the buffer is real
/// memory, it is kept modest.
Bytes default_tunnel_space(const Overlay& overlay, const QosPlan& qos) {
  constexpr int round_trips = 12;
  Bytes sum;
  for (const PortProfile& port : qos.ports) {
    if (!port.vacant) sum += port.nominal_speed * (round_trips * overlay.expected_rtt);
  }
  const bool live = qos.is_live();
  return std::clamp(sum, megabytes(2), live ? megabytes(16) : megabytes(2'000));
}

/// Calls `visit(PriorityProfile&, Bytes extra, groups)` for each computed headroom, for software's slowness.
template <typename Visitor>
void for_each_reaction(const SwitchConfig& config, QosPlan& qos, Visitor visit) {
  for (std::size_t id = 0; id < qos.ports.size(); ++id) {
    PortProfile& port = qos.ports[id];
    for (const Priority priority : port.lossless) {
      if (config.ports[id].qos.sizes[priority].headroom) continue;
      visit(port.priorities[priority], reaction_headroom(port, qos.slack.reaction), groups_of(port));
    }
  }
}

}  // namespace

void plan_buffer(const SwitchConfig& config, const std::optional<Overlay>& overlay, QosPlan& qos,
                 std::vector<std::string>& warnings) {
  Bytes fixed;
  Bytes min_shared;
  for (std::size_t id = 0; id < qos.ports.size(); ++id) {
    if (qos.ports[id].vacant) continue;
    fixed += set_aside(config.ports[id], qos.ports[id], warnings);
    min_shared += qos.ports[id].largest_charge();
  }
  Bytes reaction;
  for_each_reaction(config, qos, [&](PriorityProfile& /*profile*/, Bytes wanted, std::int64_t groups) {
    reaction += groups * wanted;
  });

  Bytes wanted_shared = std::max(min_shared, default_shared(qos));
  if (overlay) {
    const Bytes wanted = default_tunnel_space(*overlay, qos);
    const Bytes affordable = config.buffer ? std::max((*config.buffer - fixed) / 3, kilobytes(100)) : wanted;
    qos.tunnel_space = overlay->buffer.value_or(std::min(wanted, affordable));
    fixed += qos.tunnel_space;
    wanted_shared += wanted / 2;  // frames stay charged to their ports until they are acknowledged
  }
  const Bytes min_size = fixed + min_shared;
  qos.buffer = config.buffer.value_or(rounded_up(fixed + reaction + wanted_shared));
  if (std::max(qos.buffer, min_size) > max_buffer) {
    config.buffer_origin.fail("the buffer would be " + to_text(rounded_up(std::max(qos.buffer, min_size))) +
                              ", over the limit of 16GB; lower it, or the ports' speed, cable, delay or thresholds");
  }
  if (qos.buffer < min_size) {
    const bool lossless =
        std::ranges::any_of(qos.ports, [](const PortProfile& port) { return !port.flow_controlled().empty(); });
    config.buffer_origin.fail(to_text(qos.buffer) + " is too small " +
                              (lossless ? "to be lossless" : "for these ports") +
                              ": reserves and headroom alone take " + to_text(fixed) + "; set buffer to at least " +
                              to_text(rounded_up(min_size)) + ", or remove it");
  }

  // A buffer that is enough for the links is never refused live. Software's headroom then gets what can be spared.
  const Bytes spare = std::max((qos.buffer - min_size) / 2, qos.buffer - fixed - wanted_shared);
  const Bytes granted = std::min(reaction, spare);
  for_each_reaction(config, qos, [&](PriorityProfile& profile, Bytes wanted, std::int64_t groups) {
    if (wanted == Bytes{}) return;
    const Bytes share{static_cast<std::int64_t>(Int128{wanted.count} * granted.count / reaction.count)};
    profile.headroom += share;
    fixed += groups * share;
  });
  if (granted < reaction) {
    warnings.push_back(
        config.buffer_origin.describe("a neighbour that is slow to obey a pause can overrun the headroom; live, " +
                                      to_text(rounded_up(fixed - granted + reaction + wanted_shared)) + " would do"));
  }
  qos.shared = qos.buffer - fixed;
}

}  // namespace weft
