#pragma once

#include <cstdint>
#include <vector>

#include "packet/burst.hpp"
#include "packet/packet_queue.hpp"
#include "pipeline/features/edge_dcqcn/flow_report.hpp"
#include "pipeline/features/edge_dcqcn/flow_table.hpp"
#include "pipeline/features/edge_dcqcn/pacer_account.hpp"
#include "pipeline/features/edge_dcqcn/timing_wheel.hpp"
#include "pipeline/frame.hpp"
#include "transport/congestion.hpp"
#include "transport/pacer.hpp"

namespace weft::edge {

/// The reaction point of one port: it holds each flow from the host to the rate of its control.
class FlowPacer {
 public:
  FlowPacer(const Layout& layout, PortId port, TrafficManager& traffic, PacketPool& pool);

  /// Takes the frame's packet unless it may go on at once.
  void pace(Frame& frame, IpView ip, const roce::Bth& bth, Time now);
  /// Charges and queues the packets that pace() has taken. One that the buffer cannot hold is counted as dropped. This
  /// must follow each burst, before time moves on.
  void end_burst();

  /// How the port answers ECN marks on behalf of its hosts.
  Notification notification() const { return *scheme_->notification(); }

  bool has_many_flows() const { return flows_.is_large(); }
  /// Starts to fetch what pace() needs for up to a burst of frames.
  void prefetch(std::span<const ShortKey> keys) const { flows_.prefetch<Burst::capacity>(keys); }

  /// Returns whether there is such a flow.
  bool on_cnp(const FlowKey& key, Time now);

  Time deadline() const { return turns_.deadline(); }
  /// Adds the packets whose time has come, as far as there is room.
  void release(Burst& out, Time now);
  /// Adds any packets that wait, each flow's in order, for a pacer that is about to be destroyed.
  void surrender(Burst& out);

  std::size_t frames_waiting() const { return frames_in_flows_ + taken_count_; }
  /// Adds as many flows as the vector has capacity for.
  void report(Time now, std::vector<FlowReport>& flows) const;

 private:
  struct Flow {
    PacketQueue waiting;
    std::uint64_t frames = 0;
    ControlPtr control;
    Pacer pacer;
    std::uint64_t cnps = 0;
    std::uint32_t results_waiting = 0;  // how many responses to reads and atomics wait

    /// Starts to fetch the control's limits, and what follows them, which is a small control's busiest fields.
    void prefetch_control() const {
      const auto* start = reinterpret_cast<const std::byte*>(control.get());
      prefetch_line(start);
      prefetch_line(start + 63);
    }
    /// Starts to fetch what pace() reads.
    void prefetch() const {
      if (!is_busy()) prefetch_control();
    }
    void prefetch_turn() const {
      prefetch_control();
      waiting.prefetch_for_pop();
    }
    Packet pop();
    bool is_busy() const { return !waiting.empty(); }
    Time next_at() const { return pacer.next_at(control->rate()); }
    /// When to look at the flow again. A CNP only ever postpones a frame, so a turn never has to be moved.
    Time next_turn() const { return std::min(next_at(), control->next_change()); }
  };
  using Entry = FlowTable<Flow>::Entry;
  static_assert(sizeof(Entry) == 128, "a flow takes two cache lines");
  static_assert(flow_quota.capacity() <= TimingWheel::max_flows);

  /// What end_burst() needs to know of a packet that pace() has taken.
  struct Origin {
    TimingWheel::FlowNumber flow;
    roce::Opcode opcode;
  };

  Entry* flow_for(const Frame& frame, IpView ip, roce::QpNumber dest_qp, Time now);
  void pace_acknowledgement(Frame& frame, IpView ip, const roce::Bth& bth, Time now);
  void count_sent(Flow& flow, const Packet& packet, Time now) const;
  void take(Entry& entry, Frame& frame, roce::Opcode opcode);
  bool send_due(Flow& flow, Burst& out, std::size_t kept_free, Time now) const;
  void refund(std::span<rte_mbuf* const> released);

  PortId port_;
  std::unique_ptr<const CongestionScheme> scheme_;
  NetworkProfile network_;
  ControlPool controls_;
  Duration credit_;
  PacerAccount account_;
  EdgeCounters& counters_;
  PacketPool& pool_;
  FlowTable<Flow> flows_;
  TimingWheel turns_;  // one for each flow that has frames waiting
  std::size_t frames_in_flows_ = 0;
  std::size_t taken_count_ = 0;
  std::array<Packet, Burst::capacity> taken_;
  std::array<Origin, Burst::capacity> taken_from_{};
};

}  // namespace weft::edge
