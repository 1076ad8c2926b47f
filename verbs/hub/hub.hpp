#pragma once

#include <list>
#include <map>

#include "os/poller.hpp"
#include "os/unix_socket.hpp"
#include "transport/nic/interface.hpp"
#include "transport/nic/pause_state.hpp"
#include "verbs/hub/sources.hpp"

namespace weft::verbs {

class SysfsUpdater;

/// What the programs of one host share, as they would share a card and its driver: the link, the pauses on it, and a
/// connection manager that speaks for a program that is not there.
///
/// Its owner moves frames with receive() and transmit(). Before it sleeps in the poller it calls attend(), then
/// next_deadline(), then prepare_to_sleep().
class Hub {
 public:
  /// They must be made in the host's network namespace.
  struct Sockets {
    static Sockets open(const std::string& name);

    std::string name;
    FileDescriptor listener;
    FileDescriptor probe;
  };

  /// Whose namespace and interface it is on.
  enum class Place : std::uint8_t {
    lab,      // its own: it serves anyone, and turns round the frames from one of its programs to another
    machine,  // other users and hubs may be there: it serves its own user, and such frames go out and come back
  };

  /// The poller and the clock must outlive it.
  Hub(Sockets sockets, Place place, const PortSettings& settings, Poller& poller, const LinkClock& clock);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;
  ~Hub();

  /// Takes a frame from the link. Returns false when it is for the host's kernel.
  bool receive(ByteView frame, Time now);
  /// Queues a frame from the host's kernel, of at least an Ethernet header.
  void send(StampedFrame frame);

  /// Writes the frame that starts at `now`, if there is one. Call it only while the link is free.
  bool transmit(Time now, nic::FrameSink& sink);
  Time next_deadline() const;

  bool has_programs() const { return !by_slot_.empty(); }
  /// Whether there is neither a program nor a frame to send.
  bool is_idle() const { return visitors_.empty() && own_.waiting().empty(); }
  bool is_backed_up(Time wall);
  void set_link(bool up);
  /// Returns whether a program has begun to send.
  bool attend();
  /// Brings the files in /sys up to date, if that is due. Returns when to call it next, on the wall.
  Time update_sysfs(Time wall);
  /// Returns false when there is more to send already.
  bool prepare_to_sleep();

  const HostCounters& counters();
  const QpTable& queue_pairs();
  Duration time_paused(Priority priority, Time now) const { return pauses_.time_paused(priority, now); }

 private:
  struct Visitor {
    FileDescriptor socket;  // closed when it has gone, though its frames may still wait
    int process_id = 0;
    bool is_own_user = false;
    std::string process_name{};
    Slot slot = 0;
    std::unique_ptr<Program> program{};  // null until its Hello
  };

  void accept_visitor();
  void listen_to(Visitor& visitor);
  bool welcome(Visitor& visitor, ByteView hello);
  void serve_sysfs(const Visitor& visitor, UnixMessage& request);
  void note_change();
  void see_off(Visitor& visitor);
  void forget_departed();
  void take_reports(Visitor& visitor);
  void deliver(ByteView frame, IpView ip, Time now);
  void deliver_management(ByteView frame, IpView ip, Time now);
  void give(Program& program, StampedFrame frame);
  bool transmit_from(Source& source, Time now, nic::FrameSink& sink, bool& sent);

  Sockets sockets_;
  Place place_;
  PortSettings settings_;
  Poller& poller_;
  const LinkClock& clock_;
  nic::PauseState pauses_;
  HostQueues own_;
  std::list<Visitor> visitors_;
  std::map<Slot, Program*> by_slot_;
  std::vector<Source*> sources_{&own_};  // in the order of their turns
  Time turned_round_until_ = long_ago;
  Time last_seen_{};
  bool link_up_ = true;
  HostCounters counters_;
  QpTable queue_pairs_;
  std::unique_ptr<SysfsUpdater> sysfs_;  // null until a command is run on the host
};

}  // namespace weft::verbs
