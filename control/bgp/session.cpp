#include "control/bgp/session.hpp"

#include <algorithm>

namespace weft::bgp {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_back_off = 500ms;
/// How long to wait for an OPEN. RFC 4271 suggests four minutes, in which a dead connection would keep a live one from
/// starting.
constexpr Duration open_hold_time = 30s;
/// How long a peer may keep the session alive while it reads nothing (RFC 9687).
constexpr Duration send_hold_time = 8min;
/// How long a peer that sent too many routes stays idle. It would otherwise send them all again at once, for ever.
constexpr Duration idle_after_too_many_routes = 30s;

}  // namespace

Session::Session(const Settings& own, PeerId id, Network& network, Listener& listener)
    : own_{own},
      id_{id},
      network_{network},
      listener_{listener},
      random_{mix(own.id, id)},
      address_{settings().address} {}

const Session::Connection* Session::established() const {
  if (dialled_.state == State::established) return &dialled_;
  return accepted_.state == State::established ? &accepted_ : nullptr;
}

Session::Connection* Session::find(ConnectionId id) {
  for (Connection* connection : {&dialled_, &accepted_}) {
    if (connection->state != State::idle && connection->id == id) return connection;
  }
  return nullptr;
}

Session::State Session::state() const {
  const bool listens = link_up_ && idle_until_ == long_ago;
  return std::max({dialled_.state, accepted_.state, listens ? State::active : State::idle});
}

bool Session::may_dial() const { return !settings().passive && address_ && state() == State::active; }

void Session::set_address(const IpAddress& address, Time now) {
  if (address_ == address || state() > State::connect) return;
  address_ = address;
  end(dialled_, {}, now);
  dial_at_ = now;
}

void Session::set_link(bool up, Time now) {
  link_up_ = up;
  for (Connection* connection : {&dialled_, &accepted_}) {
    if (!up) end(*connection, "the link went down", now);
  }
  back_off_ = {};
  dial_at_ = now;
}

void Session::shut_down(Time now, Error why) {
  for (Connection* connection : {&dialled_, &accepted_}) fail(*connection, SessionError{why}, now);
  idle_until_ = never;
  if (why != Error::deconfigured) return;
  counters_ = {};
  last_error_.clear();
}

void Session::restart(Time now) {
  address_ = settings().address;
  idle_until_ = long_ago;
  set_link(true, now);
}

std::optional<ConnectionId> Session::accept(Time now) {
  // The peer may have restarted, and then its kernel resets the old connection as soon as that is used.
  if (is_up()) keep_alive(*find(established()->id), now);
  if (state() == State::idle || is_up()) return {};
  end(accepted_, {}, now);
  accepted_.id = {id_, ++serial_};
  accepted_.state = State::connect;
  accepted_.expires = now + open_hold_time;
  return accepted_.id;
}

void Session::on_connected(ConnectionId id, const IpAddress& local, Time now) {
  Connection* connection = find(id);
  if (connection == nullptr) return;
  connection->state = State::open_sent;
  connection->negotiated.local = local;
  connection->expires = now + open_hold_time;
  Octets message;
  write_open(message, {.asn = own_.asn,
                       .hold_seconds = static_cast<std::uint16_t>(settings().timers.hold / 1s),
                       .id = own_.id,
                       .families = settings().families,
                       .ipv4_by_ipv6 = !local.is_ipv4() && settings().families.has(Afi::ipv4)});
  network_.send(id, message);
}

void Session::on_bytes(ConnectionId id, ByteView bytes, Time now) {
  Connection* connection = find(id);
  if (connection == nullptr) return;
  Octets stream = std::move(connection->unread);
  stream.insert(stream.end(), bytes.begin(), bytes.end());
  try {
    ByteView rest = stream;
    while (const std::optional<Message> message = first_message(rest)) {
      rest = rest.subspan(header_size + message->body.size());
      take(*connection, *message, now);
      if (connection->state == State::idle) return;
    }
    connection->unread.assign(rest.begin(), rest.end());
  } catch (const SessionError& error) {
    fail(*connection, error, now);
  }
}

void Session::take(Connection& connection, const Message& message, Time now) {
  if (message.type == MessageType::notification) {
    const Notification notification = read_notification(message.body);
    const bool is_routine = notification.error == Error::collision && connection.state != State::established;
    return end(connection, is_routine ? "" : "the peer sent " + to_text(notification), now);
  }
  if (connection.state == State::open_sent && message.type == MessageType::open) {
    take_open(connection, read_open(message.body), now);
  } else if (connection.state == State::open_confirm && message.type == MessageType::keepalive) {
    establish(connection, now);
  } else if (connection.state != State::established || message.type == MessageType::open) {
    throw SessionError{Error::fsm_error};
  } else if (message.type == MessageType::update) {
    take_update(message);
  } else if (message.type == MessageType::route_refresh) {
    const std::optional<Afi> afi = read_route_refresh(message.body);
    if (afi && negotiated_.families.has(*afi)) listener_.on_refresh(*this, *afi);
  }
  if (connection.state == State::idle) return;
  connection.expires = connection.negotiated.hold > Duration{} ? now + connection.negotiated.hold : never;
}

void Session::check(const Open& theirs) const {
  if (theirs.id == own_.id && theirs.asn == own_.asn) {
    throw SessionError{Error::bad_router_id,
                       "it has this switch's id and AS. If it is this switch, give the peer a source, or "
                       "each switch a name"};
  }
  const std::optional<Asn>& wanted = settings().asn;
  if (theirs.asn == 0 || (wanted ? theirs.asn != *wanted : theirs.asn == own_.asn)) {
    throw SessionError{Error::bad_peer_as, "its AS is " + std::to_string(theirs.asn) + ", not " +
                                               (wanted ? std::to_string(*wanted) : "external")};
  }
  if ((theirs.families & settings().families).empty()) {
    throw SessionError{Error::missing_capability, "there is no family that both ends have"};
  }
}

void Session::take_open(Connection& connection, const Open& theirs, Time now) {
  check(theirs);
  // §6.8 and RFC 6286: of two connections, the one that the higher id dialled is kept.
  if (other_than(connection).state >= State::open_sent) {
    const bool ours_wins = std::pair{own_.id, own_.asn} > std::pair{theirs.id, theirs.asn};
    fail(ours_wins ? accepted_ : dialled_, SessionError{Error::collision}, now);
    if (connection.state == State::idle) return;
  }
  connection.state = State::open_confirm;
  connection.negotiated.open = theirs;
  connection.negotiated.families = theirs.families & settings().families;
  connection.negotiated.dialect = {theirs.four_octet_asns, theirs.asn == own_.asn};
  connection.negotiated.hold = std::min<Duration>(settings().timers.hold, theirs.hold_seconds * 1s);
  keep_alive(connection, now);
}

void Session::establish(Connection& connection, Time now) {
  connection.state = State::established;
  fail(other_than(connection), SessionError{Error::collision}, now);
  negotiated_ = connection.negotiated;
  negotiated_.since = now;
  listener_.log_event("BGP peer " + settings().name + " is up, in AS " + std::to_string(negotiated_.open.asn));
  listener_.on_up(*this);
}

void Session::take_update(const Message& message) {
  const Update update = read_update(message.body, negotiated_.dialect);
  ++counters_.updates_received;
  // A peer may send malformed UPDATEs without end, so they are logged less and less often.
  if (!update.malformation.empty() && std::has_single_bit(++counters_.updates_malformed)) {
    listener_.log_event("BGP peer " + settings().name + ": an UPDATE's routes count as withdrawn, since " +
                        update.malformation);
  }
  listener_.on_update(*this, update);
}

void Session::send(ByteView messages) {
  // There is room, so the peer is reading, however slowly.
  dialled_.blocked_since = accepted_.blocked_since = never;
  network_.send(established()->id, messages);
}

void Session::keep_alive(Connection& connection, Time now) {
  const Duration hold = connection.negotiated.hold;
  connection.keepalive_at = hold > Duration{} ? now + std::min(hold / 3, settings().timers.keepalive) : never;
  // A message that already waits does as well as a KEEPALIVE, when the peer gets to it.
  if (!network_.has_room(connection.id)) {
    connection.blocked_since = std::min(connection.blocked_since, now);
    return;
  }
  connection.blocked_since = never;
  Octets message;
  write_message(message, MessageType::keepalive);
  network_.send(connection.id, message);
}

void Session::on_closed(ConnectionId id, const std::string& cause, Time now) {
  if (Connection* connection = find(id)) end(*connection, cause, now);
}

void Session::fail(Connection& connection, const SessionError& error, Time now) {
  if (connection.state >= State::open_sent) {
    Octets message;
    write_notification(message, error.notification);
    network_.send(connection.id, message);
  }
  if (error.notification.error == Error::too_many_routes) idle_until_ = now + idle_after_too_many_routes;
  const std::string detail = error.what();
  const std::string cause = "sent " + to_text(error.notification) + (detail.empty() ? "" : ": " + detail);
  end(connection, error.notification.error == Error::collision ? "" : cause, now);
}

void Session::end(Connection& connection, const std::string& cause, Time now) {
  const Connection ended = std::exchange(connection, {});
  if (ended.state == State::idle) return;
  network_.close(ended.id);
  if (is_up()) return;
  const bool was_up = ended.state == State::established;
  // A connection that was never answered must not hide why the last one ended.
  const bool is_worth_logging = ended.state > State::connect || counters_.drops == 0;
  if (!cause.empty() && is_worth_logging && (std::exchange(last_error_, cause) != cause || was_up)) {
    listener_.log_event("BGP peer " + settings().name + (was_up ? " is down: " : " is not up: ") + cause);
  }
  const Duration max_back_off = settings().timers.retry;
  if (was_up && now - negotiated_.since > max_back_off) back_off_ = {};
  back_off_ = std::min(std::max(2 * back_off_, first_back_off), max_back_off);
  // §10: jitter keeps the two ends from dialling together every time.
  dial_at_ = now + back_off_ - back_off_ / 256 * static_cast<std::int64_t>(random_.next() % 64);
  if (!was_up) return;
  ++counters_.drops;
  listener_.on_down(*this);
}

void Session::advance(Time now) {
  if (idle_until_ <= now) idle_until_ = long_ago;
  for (Connection* connection : {&dialled_, &accepted_}) {
    if (connection->expires <= now && connection->state == State::connect) end(*connection, "it does not answer", now);
    if (connection->expires <= now) fail(*connection, SessionError{Error::hold_expired}, now);
    if (connection->keepalive_at <= now) keep_alive(*connection, now);
    if (connection->blocked_since <= now - send_hold_time)
      fail(*connection, SessionError{Error::send_hold_expired}, now);
  }
  if (!may_dial() || dial_at_ > now) return;
  dialled_.id = {id_, ++serial_};
  dialled_.state = State::connect;
  dialled_.expires = now + std::max<Duration>(settings().timers.retry, 2s);
  network_.dial(dialled_.id, *address_);
}

void Session::extend_hold_timer(Duration absence) {
  for (Connection* connection : {&dialled_, &accepted_}) {
    if (connection->expires != never) connection->expires += absence;
  }
}

Time Session::next_deadline() const {
  return std::min({dialled_.expires, dialled_.keepalive_at, accepted_.expires, accepted_.keepalive_at,
                   may_dial() ? dial_at_ : never, idle_until_ == long_ago ? never : idle_until_});
}

}  // namespace weft::bgp
