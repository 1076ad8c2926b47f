// Gives each flow that goes up a tree a member of that tree on its host.

#include <deque>
#include <map>

#include "lab/sim/carrier.hpp"
#include "lab/sim/host.hpp"
#include "lab/workload/reduction_trees.hpp"
#include "transport/reduction/member.hpp"

namespace weft::lab {
namespace {

/// For a UET host, which has no fixed one.
constexpr Duration usual_timeout = std::chrono::milliseconds{10};

/// One host's members, which take turns on its link.
class Reducer final : public Station {
 public:
  Reducer(const Lab& lab, NodeId host, roce::Memory& memory, Carrier::Listener& listener)
      : lab_{lab}, host_{host}, memory_{memory}, listener_{listener} {}

  reduction::Member& join(FlowId flow) {
    const reduction::TreeId id = *lab_.flows[flow].tree;
    const ReductionTree& tree = lab_.trees[id];
    const Duration timeout = lab_.hosts[host_]->reliability.timeout;
    const reduction::Member::Settings settings{path_on(lab_, tree, lab_.topology.uplink_of(host_)), id, tree.window,
                                               tree.segment_size, timeout > Duration{} ? timeout : usual_timeout};
    const Priority priority = lab_.priority_at(host_, settings.path.traffic_class.dscp());
    return seats_.emplace_back(Seat{flow, id, priority, {settings, memory_}}).member;
  }

  void receive(ByteView frame, Time now) override {
    const IpView ip = IpView::in_untagged({const_cast<std::uint8_t*>(frame.data()), frame.size()});
    if (!ip) {
      const PrioritySet obeyed = lab_.hosts[host_]->obeys_pause ? PrioritySet::all() : PrioritySet{};
      const Rate speed = lab_.topology.speed_of(host_);
      return pause_.on_frame(header<PfcFrame>(frame.data()), obeyed, speed, now);
    }
    const reduction::Segment result = reduction::segment_in(frame, ethernet_size + ip.total_size());
    const auto seat = std::ranges::find(seats_, reduction::TreeId{result.header->tree}, &Seat::tree);
    if (seat == seats_.end()) return;
    seat->member.receive(result, frame, now);
    while (const std::optional<roce::Extent> vector = seat->member.take_finished()) {
      listener_.on_message_done(seat->flow, vector->key, now);
    }
  }

  bool transmit(Time now, nic::FrameSink& sink) override {
    pause_.advance(now);
    for (std::size_t tried = 0; tried < seats_.size(); ++tried) {
      Seat& seat = seats_[turn_++ % seats_.size()];
      if (seat.member.deadline() <= now) seat.member.on_deadline(now);
      if (!seat.member.has_packet() || pause_.paused().has(seat.priority)) continue;
      seat.member.send(sink, now);
      return true;
    }
    return false;
  }

  Time next_deadline() const override {
    Time next = never;
    for (const Seat& seat : seats_) {
      next = std::min(next, seat.member.deadline());
      if (!seat.member.has_packet()) continue;
      const PrioritySet paused = pause_.paused() & PrioritySet{1U << seat.priority};
      next = std::min(next, paused.empty() ? long_ago : pause_.first_to_resume(paused));
    }
    return next;
  }

 private:
  struct Seat {
    FlowId flow;
    reduction::TreeId tree;
    Priority priority;
    reduction::Member member;
  };

  const Lab& lab_;
  NodeId host_;
  roce::Memory& memory_;
  Carrier::Listener& listener_;
  std::deque<Seat> seats_;
  std::size_t turn_ = 0;
  nic::PauseState pause_;
};

class ReductionCarrier final : public Carrier {
 public:
  ReductionCarrier(std::unique_ptr<Carrier> inner, const Lab& lab, roce::Memory& memory, Listener& listener)
      : inner_{std::move(inner)}, lab_{lab} {
    for (FlowId id = 0; id < lab.flows.size(); ++id) {
      const Flow& flow = lab.flows[id];
      if (flow.tree)
        members_[id] = &reducers_.try_emplace(flow.from, lab, flow.from, memory, listener).first->second.join(id);
    }
  }

  std::unique_ptr<Host> make_host(NodeId node, FrameMaker& frames) override {
    std::unique_ptr<Host> host = inner_->make_host(node, frames);
    if (reducers_.contains(node)) host->add_reducer(reducers_.at(node));
    return host;
  }

  Course open(FlowId flow, Time now) override { return lab_.flows[flow].tree ? Course{} : inner_->open(flow, now); }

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
  std::unique_ptr<Carrier> inner_;
  const Lab& lab_;
  std::map<NodeId, Reducer> reducers_;
  std::map<FlowId, reduction::Member*> members_;
};

}  // namespace

std::unique_ptr<Carrier> add_reduction(std::unique_ptr<Carrier> inner, const Lab& lab, roce::Memory& memory,
                                       Carrier::Listener& listener) {
  return std::make_unique<ReductionCarrier>(std::move(inner), lab, memory, listener);
}

}  // namespace weft::lab
