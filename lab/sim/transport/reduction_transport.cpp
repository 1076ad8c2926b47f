// Gives each flow that goes up a tree a member of that tree on its NIC.

#include <deque>
#include <map>

#include "lab/sim/frame_class.hpp"
#include "lab/sim/nic/endpoint.hpp"
#include "lab/sim/transport/flow_transport.hpp"
#include "lab/workload/reduction_trees.hpp"
#include "transport/nic/pause_state.hpp"
#include "transport/reduction/member.hpp"

namespace weft::lab {
namespace {

/// The retransmission timeout of a member on a UET host, whose profile has no fixed one.
constexpr Duration default_timeout = std::chrono::milliseconds{10};

/// One NIC's members of reduction trees, in front of the endpoint of its usual transport. The members take turns with
/// one another, and together they take every other turn on the link.
class ReductionEndpoint final : public Endpoint {
 public:
  ReductionEndpoint(const Lab& lab, NicId nic, Endpoint& transport, roce::Memory& memory,
                    FlowTransport::Listener& listener)
      : lab_{lab}, nic_{nic}, transport_{transport}, memory_{memory}, listener_{listener} {}

  reduction::Member& join(FlowId flow) {
    const reduction::TreeId id = *lab_.flows[flow].tree;
    const ReductionTree& tree = lab_.trees[id];
    const Duration timeout = lab_.profiles[nic_]->reliability.timeout;
    const reduction::Member::Settings settings{path_on(lab_, tree, lab_.topology.uplink_of(nic_)), id, tree.window,
                                               tree.segment_size, timeout > Duration{} ? timeout : default_timeout};
    const Priority priority = lab_.priority_at(nic_, settings.path.traffic_class.dscp());
    return memberships_.emplace_back(Membership{flow, id, priority, {settings, memory_}}).member;
  }

  void receive(const Packet& packet, Time now, NamedDrops& drops) override {
    const reduction::Segment result = reduction::segment_in(packet.head(), packet.size());
    if (result.header != nullptr) return receive_result(result, packet.head(), now);
    if (const PfcFrame* pause = pause_in(packet)) {
      const PrioritySet obeyed = lab_.profiles[nic_]->obeys_pause ? PrioritySet::all() : PrioritySet{};
      pause_.on_frame(*pause, obeyed, lab_.topology.speed_of(nic_), now);
    }
    transport_.receive(packet, now, drops);
  }

  /// The members send nothing while any priority is blocked.
  bool transmit(Time now, nic::FrameSink& sink, PrioritySet blocked) override {
    const auto from_members = [&] { return blocked.empty() && transmit_segment(now, sink); };
    members_go_first_ = !members_go_first_;
    if (members_go_first_) return from_members() || transport_.transmit(now, sink, blocked);
    return transport_.transmit(now, sink, blocked) || from_members();
  }

  Time next_deadline(PrioritySet blocked) const override {
    Time next = transport_.next_deadline(blocked);
    if (!blocked.empty()) return next;
    for (const Membership& membership : memberships_) {
      next = std::min(next, membership.member.deadline());
      if (!membership.member.has_packet()) continue;
      const PrioritySet paused = pause_.paused() & PrioritySet{1U << membership.priority};
      next = std::min(next, paused.empty() ? long_ago : pause_.first_to_resume(paused));
    }
    return next;
  }

  void on_backlog(const ReceiveBacklog& backlog) override { transport_.on_backlog(backlog); }

 private:
  struct Membership {
    FlowId flow;
    reduction::TreeId tree;
    Priority priority;
    reduction::Member member;
  };

  void receive_result(const reduction::Segment& result, ByteView frame, Time now) {
    const auto found = std::ranges::find(memberships_, reduction::TreeId{result.header->tree}, &Membership::tree);
    if (found == memberships_.end()) return;
    found->member.receive(result, frame, now);
    while (const std::optional<roce::Extent> vector = found->member.take_finished()) {
      listener_.on_message_done(found->flow, vector->key, now);
    }
  }

  bool transmit_segment(Time now, nic::FrameSink& sink) {
    pause_.advance(now);
    for (std::size_t tried = 0; tried < memberships_.size(); ++tried) {
      Membership& next = memberships_[turn_++ % memberships_.size()];
      if (next.member.deadline() <= now) next.member.on_deadline(now);
      if (!next.member.has_packet() || pause_.paused().has(next.priority)) continue;
      next.member.send(sink, now);
      return true;
    }
    return false;
  }

  const Lab& lab_;
  NicId nic_;
  Endpoint& transport_;
  roce::Memory& memory_;
  FlowTransport::Listener& listener_;
  std::deque<Membership> memberships_;
  std::size_t turn_ = 0;
  bool members_go_first_ = false;
  nic::PauseState pause_;
};

class ReductionTransport final : public FlowTransport {
 public:
  ReductionTransport(std::unique_ptr<FlowTransport> inner, const Lab& lab, roce::Memory& memory, Listener& listener)
      : inner_{std::move(inner)}, lab_{lab} {
    for (FlowId id = 0; id < lab.flows.size(); ++id) {
      const Flow& flow = lab.flows[id];
      if (!flow.tree) continue;
      Endpoint& transport = inner_->endpoint_of(flow.from);
      members_[id] =
          &reducers_.try_emplace(flow.from, lab, flow.from, transport, memory, listener).first->second.join(id);
    }
  }

  Endpoint& endpoint_of(NicId nic) override {
    return reducers_.contains(nic) ? reducers_.at(nic) : inner_->endpoint_of(nic);
  }

  FlowHeaders open(FlowId flow, Time now) override {
    return lab_.flows[flow].tree ? FlowHeaders{} : inner_->open(flow, now);
  }

  void post(FlowId flow, const roce::Extent& message, Time now) override {
    if (!lab_.flows[flow].tree) return inner_->post(flow, message, now);
    members_.at(flow)->post(message,
                            lab_.collective_of(lab_.schedule.transfers[transfer_of(message.key)].round).arithmetic);
  }

  void close(FlowId flow, Time now) override {
    if (!lab_.flows[flow].tree) inner_->close(flow, now);
  }

  FlowCounters counters(FlowId flow) const override {
    if (!lab_.flows[flow].tree) return inner_->counters(flow);
    const reduction::Member::Counters& counters = members_.at(flow)->counters();
    return {counters.reduced, counters.reduced, counters.retransmits, counters.timeouts};
  }

  Rate allowed_rate(FlowId flow, Time now) override {
    if (!lab_.flows[flow].tree) return inner_->allowed_rate(flow, now);
    return lab_.topology.speed_of(lab_.flows[flow].from);
  }

 private:
  std::unique_ptr<FlowTransport> inner_;
  const Lab& lab_;
  std::map<NicId, ReductionEndpoint> reducers_;
  std::map<FlowId, reduction::Member*> members_;
};

}  // namespace

std::unique_ptr<FlowTransport> add_reduction(std::unique_ptr<FlowTransport> inner, const Lab& lab, roce::Memory& memory,
                                             FlowTransport::Listener& listener) {
  return std::make_unique<ReductionTransport>(std::move(inner), lab, memory, listener);
}

}  // namespace weft::lab
