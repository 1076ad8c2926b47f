#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/features/edge_dcqcn/flow_report.hpp"
#include "pipeline/features/edge_dcqcn/flow_table.hpp"
#include "pipeline/frame.hpp"
#include "transport/congestion.hpp"
#include "transport/pacer.hpp"

namespace weft::edge {

/// The reaction point of one port: it holds each flow from the host to the rate of its control. Frames that wait are
/// charged to the port's buffer group, and a few of them are enough to pause the host.
class FlowPacer {
 public:
  FlowPacer(const Layout& layout, PortId port, TrafficManager& traffic, PacketPool& pool);

  /// Takes the frame's packet unless it may go on at once. A packet that the buffer cannot hold is counted as dropped.
  void pace(Frame& frame, const FlowKey& key, roce::Opcode opcode, Time now);

  /// How the port answers ECN marks on behalf of its hosts.
  Notification notification() const { return *scheme_->notification(); }

  bool has_many_flows() const { return flows_.is_large(); }
  void prefetch(std::span<const std::uint64_t> hashes) const { flows_.prefetch(hashes); }

  /// Returns whether there is such a flow.
  bool on_cnp(const FlowKey& key, Time now);

  Time deadline() const { return agenda_.empty() ? never : agenda_.front().due; }
  /// Fills in a frame whose time has come, as pace() was given it. Returns false when there is none.
  bool release(Frame& frame, Time now);
  /// Fills in any frame that waits, each flow's in order, for a pacer that is about to be destroyed.
  bool surrender(Frame& frame);

  std::size_t frames_waiting() const { return frames_waiting_; }
  /// Adds as many flows as the vector has capacity for.
  void report(Time now, std::vector<FlowReport>& flows) const;

 private:
  struct Flow {
    ControlPtr control;
    Pacer pacer;
    PacketQueue waiting;
    std::uint64_t frames = 0;
    std::uint64_t cnps = 0;
    std::uint32_t results_waiting = 0;  // how many responses to reads and atomics wait
    std::uint32_t number = 0;           // the flow's number in the table

    /// Starts to fetch the control's limits, and the line behind them, which has a small control's busiest fields.
    void prefetch() const {
      const auto* start = reinterpret_cast<const std::byte*>(control.get());
      prefetch_between(start, start + 2 * sizeof(CongestionControl));
    }
    bool is_busy() const { return !waiting.empty(); }
    Time next_at() const { return pacer.next_at(control->rate()); }
  };

  /// When to look at a flow again. A CNP only ever postpones a frame, so a turn never has to be moved.
  struct Turn {
    Time due;
    std::uint64_t flow;  // the flow's number in the table

    /// One wide comparison needs no branch, and a heap's branches cannot be predicted.
    Int128 key() const { return Int128{due.time_since_epoch().count()} << 64 | flow; }
    bool operator>(const Turn& other) const { return key() > other.key(); }
  };

  Flow* flow_for(const FlowKey& key, Time now);
  void count_sent(Flow& flow, const Packet& packet, Time now) const;
  void keep(Flow& flow, Frame& frame, roce::Opcode opcode);
  void hand_back(Flow& flow, Frame& frame);
  void book_turn(Flow& flow);
  void prefetch_next_turns() const;
  void add_backlog(Priority priority, Bytes change);

  PortId port_;
  std::unique_ptr<const CongestionScheme> scheme_;
  NetworkProfile network_;
  ControlPool controls_;
  Duration credit_;
  Bytes xon_;
  TrafficManager& traffic_;
  EdgeCounters& counters_;
  PacketPool& pool_;
  FlowTable<Flow> flows_;
  std::vector<Turn> agenda_;  // a heap of the flows that have frames waiting
  PerPriority<Bytes> backlog_{};
  std::size_t frames_waiting_ = 0;
};

}  // namespace weft::edge
