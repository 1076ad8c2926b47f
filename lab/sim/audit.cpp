#include "lab/sim/audit.hpp"

#include "lab/sim/fault_schedule.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

bool may_talk(const Lab& lab, NodeId one, NodeId other) {
  if (!lab.share_a_tenant(one, other)) return false;
  return lab.partition_of.empty() || ((lab.partition_of[one] | lab.partition_of[other]) & roce::full_member) != 0;
}

}  // namespace

Auditor::Auditor(const Lab& lab, Fabric& fabric) : lab_{lab}, fabric_{fabric}, nics_{lab} { watch_hosts(); }

void Auditor::watch_hosts() {
  for (const NicId nic : lab_.topology.nics()) {
    fabric_.links().add_tap(lab_.topology.downlink_of(nic),
                            [this, nic](Time /*now*/, ByteView frame) { check_frame(nic.host, frame); });
  }
}

void Auditor::check_frame(NodeId receiver, ByteView frame) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the view is only read
  const IpView ip = IpView::in_frame({const_cast<std::uint8_t*>(frame.data()), frame.size()});
  const std::optional<NicId> sender = ip ? nics_.find(ip.source()) : std::nullopt;
  if (!sender) return;
  ++audit_.frames_between_hosts;
  if (!may_talk(lab_, sender->host, receiver)) ++audit_.foreign_frames;
}

void Auditor::drain(FaultSchedule& faults, Duration timeout, const std::function<bool()>& should_continue) {
  fabric_.observers().clear();
  fabric_.engine().set_halted(false);
  watch_hosts();
  for (const Fault& fault : lab_.faults) {
    if (fault.at > fabric_.now()) continue;
    faults.lift(fault.wires, fabric_);
    fabric_.routing().on_links_settled();
  }
  const Time start = fabric_.now();
  for (Duration waited = std::chrono::microseconds{1};; waited *= 2) {
    if (!run_until(start + waited, should_continue)) return;
    // Asking every switch costs far more than asking the pool.
    if (waited < timeout && fabric_.pool().outstanding() > 0) continue;
    if (const Leftovers left = count_leftovers(); left == Leftovers{} || waited >= timeout) {
      audit_.leftovers = left;
      return;
    }
  }
}

bool Auditor::run_until(Time limit, const std::function<bool()>& should_continue) {
  while (fabric_.now() < limit) {
    if (!should_continue()) return false;
    fabric_.routing().run_due();
    fabric_.engine().run(std::min(limit, fabric_.routing().next_event()), Engine::events_between_calls);
  }
  fabric_.run_switch_timers();
  return true;
}

Leftovers Auditor::count_leftovers() const {
  Leftovers left{.packet_buffers = fabric_.pool().outstanding()};
  for (NodeId node = lab_.topology.host_count(); node < lab_.topology.node_count(); ++node) {
    const SwitchReport report = fabric_.nodes().switch_at(node).report(fabric_.now());
    left.charged += report.transport.buffer_use;
    for (const PortReport& port : report.ports) {
      for (const PriorityState& state : port.states) {
        left.charged += state.ingress;
        left.queued += state.queue;
        if (state.paused || state.pausing || state.starved) ++left.stopped_queues;
      }
    }
  }
  return left;
}

}  // namespace weft::lab
