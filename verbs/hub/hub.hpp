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
/// Its owner moves frames with receive() and transmit(). Before it sleeps in the poller it calls poll_programs(), then
/// next_deadline(), then prepare_to_sleep().
class Hub {
 public:
  /// The hub's sockets, which must be made in the host's network namespace.
  struct Sockets {
    static Sockets open(const std::string& name);

    std::string name;
    FileDescriptor listener;
    FileDescriptor probe;
  };

  /// Whose network namespace and interface the hub is on.
  enum class Place : std::uint8_t {
    lab,      // a lab host's: the hub serves any user, and loops back the frames between its own programs
    machine,  // shared: the hub serves only its own user, and frames between its programs go out and come back
  };

  /// The poller and the clock must outlive the hub.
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
  bool is_idle() const { return clients_.empty() && own_.waiting().empty(); }
  bool is_backed_up(Time wall);
  void set_link(bool up);
  /// Takes the programs' reports, and wakes those that can go on. Returns whether a program has begun to send.
  bool poll_programs();
  /// Brings the files in /sys up to date, if that is due. Returns when to call it next, in wall time.
  Time update_sysfs(Time wall);
  /// Returns false when there is more to send already.
  bool prepare_to_sleep();

  const HostCounters& counters();
  const QpTable& queue_pairs();
  Duration time_paused(Priority priority, Time now) const { return pauses_.time_paused(priority, now); }

 private:
  struct Client {
    FileDescriptor socket;  // closed once the client has gone, though its frames may still wait
    int process_id = 0;
    bool is_own_user = false;
    std::string process_name{};
    Slot slot = 0;
    std::unique_ptr<Program> program{};  // null until the client's Hello
  };

  void accept_client();
  void read_from(Client& client);
  bool register_program(Client& client, ByteView hello);
  void serve_sysfs(const Client& client, UnixMessage& request);
  void note_change();
  void disconnect(Client& client);
  void remove_disconnected();
  void take_reports(Client& client);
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
  std::list<Client> clients_;
  std::map<Slot, Program*> by_slot_;
  std::vector<Source*> sources_{&own_};  // in the order of their turns
  Time loopback_busy_until_ = long_ago;
  Time last_seen_{};
  bool link_up_ = true;
  HostCounters counters_;
  QpTable queue_pairs_;
  std::unique_ptr<SysfsUpdater> sysfs_;  // null until a command is run on the host
};

}  // namespace weft::verbs
