#include "switch/bgp_sockets.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>

#include "control/controller.hpp"
#include "control/interim_responder.hpp"
#include "control/protocols.hpp"
#include "os/clock.hpp"
#include "os/log.hpp"
#include "os/tcp_socket.hpp"
#include "switch/bgp_bindings.hpp"

namespace weft {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

/// How many bytes may wait for a peer, beyond what the kernel holds.
constexpr std::size_t max_unsent = 64 * 1024;
constexpr std::size_t per_slice = 64;  // sockets or devices in one slice of the control thread's time

Tcp::endpoint endpoint_of(const IpAddress& address, std::uint16_t port, unsigned scope = 0) {
  if (address.is_ipv4()) return {asio::ip::address_v4{address.ipv4()}, port};
  return {asio::ip::address_v6{address.ipv6(), address.is_ipv6_link_local() ? scope : 0}, port};
}

IpAddress address_of(const Tcp::endpoint& endpoint) {
  const asio::ip::address address = endpoint.address();
  return address.is_v4() ? IpAddress{address.to_v4().to_bytes()} : IpAddress{address.to_v6().to_bytes()};
}

Tcp protocol_of(Family family) { return family == Family::ipv4 ? Tcp::v4() : Tcp::v6(); }

}  // namespace

class BgpSockets::State {
 public:
  using Binding = BgpBindings::Binding;

  struct Stream {
    Stream(asio::io_context& context, bgp::ConnectionId name) : socket{context}, linger{context}, id{name} {}

    Tcp::socket socket;
    asio::steady_timer linger;
    bgp::ConnectionId id;
    Octets unsent;
    bool awaits_room = false;
    bool closed = false;
  };
  using SharedStream = std::shared_ptr<Stream>;

  State(EventLoop& loop, const SwitchPlan& plan) : loop_{loop}, plan_{plan} { configure(plan, {}); }

  void configure(const SwitchPlan& plan, const SlicedExecutor& executor) {
    // The listeners are made anew, since each has its peers' passwords. A peer whose connection is lost in between
    // dials again.
    executor.for_each_entry(std::exchange(listeners_, {}), per_slice, [](const auto& entry) { entry.second->close(); });
    try {
      bindings_.configure(plan);
      for (bgp::PeerId id = 0; plan.config.bgp && id < plan.config.bgp->peers.size(); ++id) {
        if (const bgp::PeerSettings& peer = plan.config.bgp->peers[id]; !peer.is_vacant())
          listen_for(peer, bindings_.of(id));
      }
    } catch (const InputError& error) {
      plan.config.bgp_origin.fail(error.what());
    }
    if (controller_ != nullptr) serve(executor);
  }

  void start(Controller& controller, EventLoop::Callback advance) {
    controller_ = &controller;
    advance_ = std::move(advance);
    serve({});
  }

  void shut_down() {
    protocols()->speaker().stop(monotonic_now());
    advance_();
  }

  void suspend(InterimResponder& interim) {
    const Time now = monotonic_now();
    suspension_ = {&interim, now, now + std::chrono::milliseconds{250}};
    if (protocols() == nullptr) return;
    for (const bgp::Session& each : protocols()->speaker().sessions()) {
      if (each.is_up()) suspension_->established.push_back(streams_.at(each.connection()));
    }
  }

  /// One keepalive a second suits the shortest hold time, and is the most that RFC 4271 §4.4 allows.
  void keep_sessions_alive() {
    if (monotonic_now() < suspension_->keepalive_at) return;
    suspension_->keepalive_at = monotonic_now() + std::chrono::seconds{1};
    for (const SharedStream& stream : suspension_->established) {
      if (stream->awaits_room) continue;
      bgp::write_message(stream->unsent, bgp::MessageType::keepalive);
      write(stream);
    }
  }

  void extend_hold_timers(Time now) {
    const Duration absence = now - std::exchange(suspension_->since, now);
    for (std::size_t peer = 0; protocols() != nullptr && peer < protocols()->speaker().sessions().size(); ++peer)
      session(static_cast<bgp::PeerId>(peer)).extend_hold_timer(absence);
  }

  void resume() {
    extend_hold_timers(monotonic_now());
    const Suspension ended = *std::exchange(suspension_, {});
    for (const EventLoop::Callback& call : ended.controller_calls) call();
    for (const EventLoop::Callback& event : ended.events) loop_.post([this, event] { when_resumed(event); });
  }

  /// Carries out a call that the controller makes. While another thread has the controller, the call waits for
  /// resume().
  void on_control_thread(EventLoop::Callback call) {
    if (!suspension_) return call();
    suspension_->controller_calls.push_back(std::move(call));
  }

  void dial(bgp::ConnectionId id, const IpAddress& address) {
    to_dial_.emplace_back(streams_[id] = std::make_shared<Stream>(loop_.context(), id), address);
    if (to_dial_.size() == 1) dial_soon();
  }

  bool has_room(bgp::ConnectionId id) const { return !suspension_ && streams_.at(id)->unsent.size() < max_unsent; }

  void send(bgp::ConnectionId id, ByteView bytes) {
    const SharedStream& stream = streams_.at(id);
    stream->unsent.insert(stream->unsent.end(), bytes.begin(), bytes.end());
    if (!stream->awaits_room) write(stream);
  }

  /// Closing a socket that has unread bytes resets it, and the peer might then never read the NOTIFICATION.
  void close(bgp::ConnectionId id) {
    const SharedStream stream = streams_.extract(id).mapped();
    stream->closed = true;
    ErrorCode ignored;
    if (stream->unsent.empty() && stream->socket.shutdown(Tcp::socket::shutdown_send, ignored)) {
      std::ignore = stream->socket.close(ignored);
      return;
    }
    stream->linger.expires_after(std::chrono::seconds{2});
    stream->linger.async_wait([stream](ErrorCode error) { std::ignore = stream->socket.close(error); });
  }

  void deliver(InterfaceId interface, ByteView packet) {
    const bool is_link_local =
        packet[0] >> 4 == 6 && IpAddress{header<Ipv6Header>(packet.data()).destination}.is_ipv6_link_local();
    const auto tun = tuns_.find(is_link_local ? std::optional{interface} : std::nullopt);
    // TCP sends again what the kernel has no room for.
    if (tun != tuns_.end()) std::ignore = ::write(tun->second, packet.data(), packet.size());
  }

 private:
  using Listener = std::shared_ptr<Tcp::acceptor>;

  struct Suspension {
    InterimResponder* interim;
    Time since;
    Time keepalive_at;
    std::vector<SharedStream> established{};
    std::vector<EventLoop::Callback> controller_calls{};  // only the thread that has the controller touches these
    std::vector<EventLoop::Callback> events{};
  };

  /// Runs an event that tells the controller something. While the sockets are suspended, the event waits for resume().
  void when_resumed(EventLoop::Callback event) {
    if (!suspension_) return event();
    suspension_->events.push_back(std::move(event));
  }

  /// Dials one peer at a time, since a socket takes a fraction of a millisecond to open, and a thousand may be wanted
  /// at once.
  void dial_soon() {
    loop_.post([this] {
      when_resumed([this] {
        if (const auto& [stream, address] = to_dial_.front(); !stream->closed) connect(stream, address);
        to_dial_.pop_front();
        if (!to_dial_.empty()) dial_soon();
      });
    });
  }

  void connect(const SharedStream& stream, const IpAddress& address) {
    const bgp::PeerSettings& peer = plan_.config.bgp->peers[stream->id.peer];
    const Binding& binding = bindings_.of(stream->id.peer);
    const unsigned scope = bindings_.scope_of(binding);
    try {
      stream->socket.assign(protocol_of(address.family()), bindings_.open_socket(binding).release());
      set_hop_limit(stream->socket.native_handle(), address.family(), peer.hop_limit);
      set_password(stream->socket.native_handle(), peer);
      if (const std::optional<IpAddress> source = bindings_.source_for(stream->id.peer, plan_)) {
        stream->socket.bind(endpoint_of(*source, 0, scope));
      }
    } catch (const std::runtime_error& error) {
      return lose(*stream, error.what());
    }
    stream->socket.async_connect(endpoint_of(address, bgp_port, scope), [this, stream](ErrorCode error) {
      when_resumed([this, stream, error] {
        if (error) return lose(*stream, lower_case(error.message()));
        begin(stream);
      });
    });
  }

  void serve(const SlicedExecutor& executor) {
    executor.for_each_entry(listeners_, per_slice, [this](const auto& entry) { accept(entry.first, entry.second); });
    const OwnStack* const stack = bindings_.own_stack();
    if (stack == nullptr) return;
    executor.for_each_entry(stack->devices(), per_slice, [this](const auto& entry) {
      const int fd = entry.second.file.get();
      if (tuns_.emplace(entry.first, fd).second)
        loop_.watch(fd, [this, from = entry.first, fd] { take_packets(from, fd); });
    });
  }

  Protocols* protocols() const { return controller_->protocols(); }
  bgp::Session& session(bgp::PeerId peer) { return protocols()->speaker().session(peer); }

  void listen_for(const bgp::PeerSettings& peer, const Binding& binding) {
    const auto [entry, is_new] = listeners_.try_emplace(binding, std::make_shared<Tcp::acceptor>(loop_.context()));
    Tcp::acceptor& listener = *entry->second;
    if (is_new) {
      listener.assign(protocol_of(binding.local.family()), bindings_.open_socket(binding).release());
      if (ErrorCode error;
          listener.bind(endpoint_of(binding.local, bgp_port), error) || listener.listen(SOMAXCONN, error)) {
        log_warning("cannot listen for BGP at {}: {}; its peers will only be dialled", to_text(binding.local),
                    error.message());
        listener.close();
      }
    }
    if (listener.is_open()) return set_password(listener.native_handle(), peer);
    if (peer.passive) throw InputError{"peer " + peer.name + " is passive, but weft cannot listen on port 179"};
    set_password(bindings_.open_socket(binding).get(), peer);
  }

  void accept(const Binding& binding, const Listener& listener) {
    if (!listener->is_open()) return;
    listener->async_accept([this, binding, listener](ErrorCode error, Tcp::socket socket) {
      if (!error) {
        return when_resumed([this, binding, listener, caller = std::make_shared<Tcp::socket>(std::move(socket))] {
          if (listener->is_open()) admit(binding, std::move(*caller));
          accept(binding, listener);
        });
      }
      if (!listener->is_open()) return;
      // With no descriptors left, accepting again at once would spin.
      const auto timer = std::make_shared<asio::steady_timer>(loop_.context(), std::chrono::milliseconds{100});
      timer->async_wait([this, timer, binding, listener](ErrorCode /*error*/) { accept(binding, listener); });
    });
  }

  void admit(const Binding& binding, Tcp::socket socket) {
    ErrorCode error;
    const IpAddress remote = address_of(socket.remote_endpoint(error));
    const std::optional<bgp::PeerId> peer =
        error ? std::nullopt : protocols()->peer_at(remote, binding.link, monotonic_now());
    const auto id = peer && bindings_.of(*peer) == binding ? session(*peer).accept(monotonic_now()) : std::nullopt;
    if (!id) return;
    const auto stream = streams_[*id] = std::make_shared<Stream>(loop_.context(), *id);
    stream->socket = std::move(socket);
    set_hop_limit(stream->socket.native_handle(), remote.family(), plan_.config.bgp->peers[*peer].hop_limit);
    begin(stream);
  }

  void begin(const SharedStream& stream) {
    if (stream->closed) return;
    ErrorCode error;
    const IpAddress local = address_of(stream->socket.local_endpoint(error));
    if (error || stream->socket.non_blocking(true, error)) return lose(*stream, lower_case(error.message()));
    session(stream->id.peer).on_connected(stream->id, local, monotonic_now());
    read(stream);
    advance_();
  }

  /// Reads one block at a time, so that timers, other peers and the workers' events are served in between.
  void read(const SharedStream& stream) {
    stream->socket.async_wait(Tcp::socket::wait_read, [this, stream](ErrorCode error) {
      if (suspension_) return when_resumed([this, stream] { read(stream); });
      const std::size_t size = error ? 0 : stream->socket.read_some(asio::buffer(block_), error);
      if (error && error != asio::error::would_block) {
        return lose(*stream,
                    error == asio::error::eof ? "the peer closed the connection" : lower_case(error.message()));
      }
      read(stream);
      if (stream->closed) return;
      session(stream->id.peer).on_bytes(stream->id, ByteView{block_}.first(size), monotonic_now());
      advance_();
    });
  }

  /// Sends what the kernel has room for. An error is left for read() to find.
  void write(const SharedStream& stream) {
    ErrorCode error;
    const std::size_t size = stream->socket.write_some(asio::buffer(stream->unsent), error);
    stream->unsent.erase(stream->unsent.begin(), stream->unsent.begin() + static_cast<std::ptrdiff_t>(size));
    stream->awaits_room = !stream->unsent.empty();
    if (!stream->awaits_room || (error && error != asio::error::would_block)) return;
    stream->socket.async_wait(Tcp::socket::wait_write, [this, stream](ErrorCode failure) {
      if (failure) return;
      write(stream);
      advance_();
    });
  }

  void lose(Stream& stream, const std::string& cause) {
    if (stream.closed) {
      stream.linger.cancel();
      return;
    }
    session(stream.id.peer).on_closed(stream.id, cause, monotonic_now());
    advance_();
  }

  void take_packets(std::optional<InterfaceId> link, int fd) {
    for (ssize_t size = 0; (size = ::read(fd, block_.data(), block_.size())) > 0;) {
      const ByteView packet = ByteView{block_}.first(static_cast<std::size_t>(size));
      if (suspension_) {
        suspension_->interim->send_packet(link, packet, monotonic_now());
      } else if (protocols() != nullptr) {
        protocols()->send_packet(link, packet, monotonic_now());
      }
    }
    advance_();
  }

  EventLoop& loop_;
  const SwitchPlan& plan_;
  BgpBindings bindings_;
  std::map<std::optional<InterfaceId>, int> tuns_;  // the control thread's view of the stack's devices
  std::deque<std::pair<SharedStream, IpAddress>> to_dial_;
  std::map<Binding, Listener> listeners_;
  std::map<bgp::ConnectionId, SharedStream> streams_;
  Octets block_ = Octets(64 * 1024);
  std::optional<Suspension> suspension_;
  Controller* controller_ = nullptr;
  EventLoop::Callback advance_;
};

BgpSockets::BgpSockets(EventLoop& loop, const SwitchPlan& plan) : state_{std::make_unique<State>(loop, plan)} {}
BgpSockets::~BgpSockets() = default;

void BgpSockets::start(Controller& controller, EventLoop::Callback advance) {
  state_->start(controller, std::move(advance));
}
void BgpSockets::configure(const SwitchPlan& plan, const SlicedExecutor& executor) {
  state_->configure(plan, executor);
}
void BgpSockets::shut_down() { state_->shut_down(); }
void BgpSockets::suspend(InterimResponder& interim) { state_->suspend(interim); }
void BgpSockets::keep_sessions_alive() { state_->keep_sessions_alive(); }
void BgpSockets::extend_hold_timers(Time now) { state_->extend_hold_timers(now); }
void BgpSockets::resume() { state_->resume(); }

void BgpSockets::dial(bgp::ConnectionId connection, const IpAddress& address) {
  state_->on_control_thread([=, this] { state_->dial(connection, address); });
}

bool BgpSockets::has_room(bgp::ConnectionId connection) const { return state_->has_room(connection); }
void BgpSockets::send(bgp::ConnectionId connection, ByteView bytes) {
  state_->on_control_thread([=, this, copy = Octets(bytes.begin(), bytes.end())] { state_->send(connection, copy); });
}

void BgpSockets::close(bgp::ConnectionId connection) {
  state_->on_control_thread([=, this] { state_->close(connection); });
}

void BgpSockets::deliver(InterfaceId interface, ByteView packet) { state_->deliver(interface, packet); }

}  // namespace weft
