#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "lab/sim/event_queue.hpp"
#include "lab/sim/frame_maker.hpp"
#include "lab/sim/impairment.hpp"
#include "lab/sim/records.hpp"
#include "net/pfc_frame.hpp"
#include "qos/counters.hpp"
#include "qos/shaper.hpp"

namespace weft {
class Controller;
class VirtualSwitch;
}  // namespace weft

namespace weft::lab {

class BgpMesh;
class Host;
class SubnetManager;

/// A lab's switches and hosts, and the links that carry frames between them on one virtual clock. A frame arrives when
/// its last bit does.
class Fabric {
 public:
  using Tap = std::function<void(Time, ByteView)>;
  using PauseListener = std::function<void(WireId paused, const PfcFrame&)>;
  using HarmListener = std::function<void(WireId, const Packet&, const Harm&)>;
  using HostMaker = std::function<std::unique_ptr<Host>(NodeId, FrameMaker&)>;

  /// Few enough that progress and Ctrl-C are not kept waiting.
  static constexpr std::size_t events_between_calls = 20'000;

  /// It asks for each host once, in order. The lab must outlive it.
  Fabric(const Lab& lab, bool whole_frames, const HostMaker& make_host, PauseListener on_pause);
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  ~Fabric();

  /// During an event it is that of the node in turn, and others may be a window ahead or behind.
  Time now() const { return now_; }
  /// For a fabric with few events in a window, where giving each node its turn costs more than it saves.
  void keep_strict_order();
  /// Runs the events before `limit`. It stops early at the end of a window, after halt() or `most` events.
  void run(Time limit, std::size_t most);
  Time next_event() { return events_.first_time(); }
  void halt() { halted_ = true; }
  /// Ends a halt, and forgets the taps, the watcher and the listeners.
  void resume_unwatched();
  /// Runs what belongs to no port, such as giving up on ARP.
  void run_switch_timers();

  Host& host(NodeId node) { return *hosts_[node]; }
  const Host& host(NodeId node) const { return *hosts_[node]; }
  VirtualSwitch& switch_at(NodeId node) const { return *switches_[node - hosts_.size()]; }
  /// Call it after giving a host work from outside its own events.
  void wake_host(NodeId node) { wake(lab_.topology.uplink_of(node)); }
  /// The same, but with no event before the host's own deadline.
  void expect_host(NodeId node);

  /// Calls `ring` in the node's turn at that time. In another node's turn, that must be a window or more ahead.
  void set_alarm(NodeId node, Time time, std::function<void()> ring);

  /// It is given the time as of which all has happened, and returns when it next wants to look.
  using Watcher = std::function<Time(Time)>;
  /// It looks between windows, so it changes nothing.
  void watch(Time from, Watcher watcher);

  std::vector<bool> wires_up() const;
  bool is_up(WireId wire) const { return !lines_[wire].extras || lines_[wire].extras->up; }
  /// Takes a link down or up, at both ends. Static routes change at reroute(), and a subnet manager's when it hears.
  void set_link(WireId wire, bool up);
  void reroute();
  /// Brings every link up, and gives the switches the routes that follow. Only trace() may be used afterwards.
  void restore_routes();
  /// Gives every switch's controller to another thread, in order. Until all are taken back, only frames may move: BGP,
  /// timers and faults must wait.
  std::vector<Controller*> lend_controllers();
  void take_back_controller(NodeId node);
  Time next_bgp_event() const;
  /// Runs those that are due. Returns whether BGP has just converged.
  bool run_bgp();
  /// Whether a subnet manager has rerouted since this was last asked.
  bool take_new_routes();
  std::vector<Convergence> convergence() const;
  void set_speed(WireId wire, Rate speed);
  void set_impairments(WireId wire, std::vector<Impairment*> impairments);
  /// Tells the listener of each frame that starts down a link with a fault, or whose host has one.
  void listen_to_harm(HarmListener listener) { on_harm_ = std::move(listener); }
  /// Shows the tap each frame as it starts down the wire. Frames must be whole.
  void add_tap(WireId wire, Tap tap);

  /// The wires that a host's frames on this course take now, as far as they get. Of sprayed frames that arrive, it
  /// gives only the wires that all of them take.
  std::vector<PathStep> trace(NodeId from, const Course& course);
  /// Whether the switch at the end of the wire is pacing what comes over it.
  bool is_paced(WireId wire) const;
  PriorityState queue_state(WireId wire, Priority priority) const;
  /// For want of credit.
  Duration time_starved(WireId wire, Time now) const;

  WireUse use_of(WireId wire) const;
  /// Frames lost on the wire itself.
  NamedDrops drops_on(WireId wire) const;
  std::uint64_t packet_hops() const { return packet_hops_; }
  /// Those that have not come back to the pool.
  std::int64_t packet_buffers() const { return pool_.outstanding(); }

 private:
  /// What only a wire with a fault or a tap needs.
  struct Extras {
    bool up = true;
    std::vector<Impairment*> impairments;
    std::vector<Tap> taps;
    Time last_arrival{};
    std::optional<Rate> speed;
    WireUse at_earlier_speeds;
    NamedDrops drops;
  };

  /// A wire, and the port that sends on it.
  struct Line {
    VirtualSwitch* node = nullptr;  // null at a host
    const WireId* wires = nullptr;  // of that switch, by port
    NodeId from = 0;
    NodeId to = 0;
    PortId port = 0;
    Time wake_at = never;
    std::unique_ptr<Extras> extras{};
    Duration delay{};
    std::uint64_t frames = 0;
    Bytes bytes{};
    Shaper shaper;
  };

  struct Tapped {
    Time time;
    WireId wire = 0;
    std::vector<std::uint8_t> bytes;
  };

  Extras& extras_of(WireId wire);
  bool is_impaired(WireId wire) const { return lines_[wire].extras && !lines_[wire].extras->impairments.empty(); }
  void prepare(NodeId node, std::size_t events_due) const;
  void handle(WireEvent event);
  void ring(NodeId node);
  void exchange_credits();
  void show_taps();
  void arrive(WireId wire, Packet packet);
  void serve_host(WireId wire);
  void serve_port(WireId wire);
  void serve_woken(const Line& line);
  void wake(WireId wire);
  void schedule(WireId wire, Time deadline);
  void launch(WireId wire, Packet packet);
  void launch_with_extras(WireId wire, Packet packet, Time arrival);

  const Lab& lab_;
  HeapPool pool_;
  FrameMaker frames_;
  EventQueue events_;
  std::vector<std::unique_ptr<Host>> hosts_;
  std::unique_ptr<BgpMesh> mesh_;  // null with static routes
  std::vector<std::unique_ptr<VirtualSwitch>> switches_;
  std::unique_ptr<SubnetManager> manager_;  // null but under InfiniBand
  std::vector<Line> lines_;
  std::multimap<std::pair<NodeId, Time>, std::function<void()>> alarms_;
  Watcher watcher_;
  Time watch_at_ = never;
  Time settled_{};  // the end of the last window
  PauseListener on_pause_;
  HarmListener on_harm_;
  std::vector<Tapped> tapped_;  // in this window
  Duration window_;
  PrioritySet busy_priorities_;  // none in a fabric that fits in the cache
  Time now_{};
  std::uint64_t packet_hops_ = 0;
  bool halted_ = false;
};

}  // namespace weft::lab
