// The ways out that both of a shard's forwarding files compile into their loops.
#pragma once

#include "pipeline/shard.hpp"
#include "pipeline/stages/tunnel.hpp"

namespace weft {

[[gnu::always_inline]] inline void Shard::send(Frame& frame, PortId port, Time now) {
  const Outlet outlet = outlets_[port];
  if (frame.packet.size() > outlet.longest) [[unlikely]]
    return exceed_port(frame, port, now);
  if (frame.vlan != outlet.untagged) add_tag(frame);
  traffic_.enqueue(std::move(frame.packet), port, frame.arrival, now);
}

/// The common ways out, kept inline. finish() knows them all.
[[gnu::always_inline]] inline void Shard::dispatch(Frame& frame, Verdict verdict, Time now) {
  const Verdict stage = verdict;
  if (stage.step == Step::tunnel) {
    if (transport_ && enters_transport(frame, stage.target, now)) return;
    verdict = encapsulate(frame, stage.target, layout_, *tables_.tunnels, balancer_.get());
  }
  if (verdict.step == Step::port) [[likely]] {
    send(frame, verdict.target, now);
  } else if (stage.step == Step::tunnel) {
    conclude(frame, stage, verdict, now);
  } else {
    finish(frame, verdict, now);
  }
}

}  // namespace weft
