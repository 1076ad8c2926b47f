#pragma once

#include "base/random.hpp"
#include "config/bgp_settings.hpp"
#include "control/bgp/network.hpp"
#include "control/bgp/update.hpp"

namespace weft::bgp {

/// RFC 4271 §8's state machine, for one peer. Both ends may dial, so it has up to two connections.
class Session {
 public:
  enum class State : std::uint8_t { idle, active, connect, open_sent, open_confirm, established };

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_up(Session& session) = 0;
    virtual void on_down(Session& session) = 0;
    /// Takes an UPDATE. May throw SessionError.
    virtual void on_update(Session& session, const Update& update) = 0;
    virtual void on_refresh(Session& session, Afi afi) = 0;
    virtual void log_event(std::string text) = 0;
  };

  /// What the two ends have negotiated, which holds while the session is established.
  struct Negotiated {
    Open open{};  // the peer's OPEN
    AfiSet families{};
    Dialect dialect{};
    IpAddress local{};
    Duration hold{};
    Time since{};
  };

  struct Counters {
    std::uint64_t updates_received = 0;
    std::uint64_t updates_malformed = 0;
    std::uint64_t drops = 0;
  };

  /// The references must outlive the session.
  Session(const Settings& own, PeerId id, Network& network, Listener& listener);

  /// Sets an unnumbered peer's address, once its router advertisement has come.
  void set_address(const IpAddress& address, Time now);
  void set_link(bool up, Time now);
  /// Sends the peer a NOTIFICATION, and does not connect again until restart().
  void shut_down(Time now, Error why = Error::shutdown);
  bool is_shut_down() const { return idle_until_ == never; }
  /// Starts again, with the settings that the peer now has.
  void restart(Time now);

  /// Names a connection that the peer has dialled, for on_connected() to follow, or else refuses it.
  std::optional<ConnectionId> accept(Time now);
  void on_connected(ConnectionId id, const IpAddress& local, Time now);
  void on_bytes(ConnectionId id, ByteView bytes, Time now);
  void on_closed(ConnectionId id, const std::string& cause, Time now);

  bool may_send() const { return established() != nullptr && network_.has_room(established()->id); }
  void send(ByteView messages);

  void advance(Time now);
  /// Extends the hold timer by a time in which this switch read nothing, which the peer must not be blamed for.
  void extend_hold_timer(Duration absence);
  Time next_deadline() const;

  PeerId id() const { return id_; }
  const PeerSettings& settings() const { return own_.peers[id_]; }
  const std::optional<IpAddress>& address() const { return address_; }
  State state() const;
  bool is_up() const { return established() != nullptr; }
  /// The established connection. The session must be up.
  ConnectionId connection() const { return established()->id; }
  const Negotiated& negotiated() const { return negotiated_; }
  const Counters& counters() const { return counters_; }
  const std::string& last_error() const { return last_error_; }

 private:
  struct Connection {
    ConnectionId id{};
    State state = State::idle;
    Negotiated negotiated{};
    Octets unread{};
    Time expires = never;
    Time keepalive_at = never;
    Time blocked_since = never;
  };

  const Connection* established() const;
  Connection* find(ConnectionId id);
  Connection& other_than(const Connection& connection) { return &connection == &dialled_ ? accepted_ : dialled_; }
  bool may_dial() const;
  void take(Connection& connection, const Message& message, Time now);
  void take_open(Connection& connection, const Open& theirs, Time now);
  void check(const Open& theirs) const;
  void take_update(const Message& message);
  void establish(Connection& connection, Time now);
  void keep_alive(Connection& connection, Time now);
  void fail(Connection& connection, const SessionError& error, Time now);
  void end(Connection& connection, const std::string& cause, Time now);

  const Settings& own_;
  PeerId id_;
  Network& network_;
  Listener& listener_;
  Random random_;
  std::optional<IpAddress> address_;
  bool link_up_ = true;
  Connection dialled_;
  Connection accepted_;
  std::uint32_t serial_ = 0;
  Time dial_at_ = long_ago;
  Time idle_until_ = long_ago;
  Duration back_off_{};
  Negotiated negotiated_;
  Counters counters_;
  std::string last_error_;
};

}  // namespace weft::bgp
