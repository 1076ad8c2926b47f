#include "qos/transmitter.hpp"

#include "qos/ecn.hpp"

namespace weft {

Transmitter::Transmitter(EgressContext& context, PortId id, PortCounters& counters)
    : id_{id},
      counters_{counters},
      profile_{context.plan.ports[id]},
      context_{context},
      random_{mix(context.plan.seed, id) + (profile_.shard == context.shard ? 0 : mix(context.shard, id))},
      link_{profile_, context.plan.slack},
      flow_control_{profile_, counters},
      queues_{context.plan, id, context.buffer, context.blocks, counters, context.journal} {}

[[gnu::noinline]] bool Transmitter::send_control_frame(Time now, Burst& out) {
  Packet packet = context_.pool.allocate(min_frame_size);
  if (!packet) return false;
  flow_control_.write_frame(packet.head(), Ingress{context_.buffer, id_, link_.line().is_live()}, now);
  link_.line().occupy(wire_size(min_frame_size), now);
  link_.put(std::move(packet), context_.pool, now, out);
  return true;
}

[[gnu::flatten]] Bytes Transmitter::send_run(Priority priority, Bytes allowance, Time now, Burst& out) {
  const bool plain = is_plain();
  const Bytes depth = queues_.depth(priority);
  Burst run;
  queues_.pop_run(priority, allowance, plain ? out.room() : 1, run);
  PriorityCounters& counters = counters_.priorities[priority];
  Bytes bytes = depth - queues_.depth(priority);
  if (const std::optional<EcnCurve>& curve = profile_.priorities[priority].ecn; curve && depth > curve->min)
    bytes -= mark_run(run, priority, depth);
  if (!plain) [[unlikely]] {
    Bytes sent;
    run.drain([&](Packet packet) { sent = send_with_care(std::move(packet), priority, now, out); });
    return sent;
  }
  const auto frames = static_cast<std::int64_t>(run.size());
  counters.tx_frames += run.size();
  counters.tx_bytes += static_cast<std::uint64_t>(bytes.count);
  out.take_from(run, run.size());
  return bytes + frames * wire_size(0);
}

/// Applies the ECN curve to a run from a queue that held `depth`. Returns the bytes that WRED dropped instead.
[[gnu::flatten, gnu::noinline]] Bytes Transmitter::mark_run(Burst& run, Priority priority, Bytes depth) {
  // Copies stay in registers, although the loop writes to frames.
  const EcnCurve curve = *profile_.priorities[priority].ecn;
  Random random = random_;
  std::uint64_t marked = 0;
  Bytes dropped;
  run.keep_if([&](const Packet& packet) {
    depth -= packet.bytes();
    if (!is_congested(curve, depth, random)) return true;
    const Ecn before = mark_congestion(packet);
    marked += before != Ecn::not_ect && before != Ecn::ce ? 1 : 0;
    // RFC 3168 §5 drops what it cannot mark, but a lossless queue stays lossless.
    if (before != Ecn::not_ect || profile_.flow_controlled().has(priority)) [[likely]]
      return true;
    dropped += packet.bytes();
    drop(packet, Drop::wred);
    return false;
  });
  random_ = random;
  counters_.priorities[priority].ecn_marked += marked;
  return dropped;
}

/// Sends one frame through the hook, the credits and the link's faults. Returns the line bytes that it took.
[[gnu::flatten, gnu::noinline]] Bytes Transmitter::send_with_care(Packet packet, Priority priority, Time now,
                                                                  Burst& out) {
  if (hook_ != nullptr) {
    const MaybeDrop reason =
        hook_->on_egress(packet, {priority, queues_.depth(priority), link_.speed(), counters_}, now);
    if (reason) drop(packet, *reason);
    if (!reason && !packet) ++consumed_;
    if (reason || !packet) return {};
  }
  const std::size_t size = packet.size();
  flow_control_.on_sent(priority, size, now);
  if (profile_.loss.value > 0 && random_.chance(profile_.loss)) {
    drop(packet, Drop::fault_loss);
  } else {
    counters_.priorities[priority].count_sent(size);
    link_.put(std::move(packet), context_.pool, now, out);
  }
  return wire_size(size);
}

[[gnu::noinline]] void Transmitter::drop(const Packet& packet, Drop reason) {
  ++counters_.drops[reason];
  context_.journal.on_drop(id_, reason, packet);
}

[[gnu::noinline]] void Transmitter::discard(PrioritySet queues, Drop reason, Time now) {
  for (const Priority priority : queues) {
    for (Burst run; queues_.backlogged().has(priority);) {
      queues_.pop_run(priority, megabytes(1), Burst::capacity, run);
      run.drain([&](const Packet& packet) { drop(packet, reason); });
    }
  }
  queues_.end_drained_bursts(now);
}

void Transmitter::on_link_down(Time now) {
  discard(queues_.backlogged(), Drop::link_down, now);
  lost_on_link_ += link_.frames();
  link_.lose_frames([&](const Packet& packet) { drop(packet, Drop::link_down); });
  flow_control_.reset(now);
}

}  // namespace weft
