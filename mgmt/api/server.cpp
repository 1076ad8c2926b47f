#include "mgmt/api/server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <list>
#include <thread>

#include "base/text.hpp"
#include "mgmt/show/topics.hpp"

namespace weft::api {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace http = boost::beast::http;
using Protocol = asio::generic::stream_protocol;
using ErrorCode = boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr std::size_t max_clients = 32;
constexpr std::size_t max_header_size = 8192;
constexpr std::size_t max_body_size = 65'536;
/// The limit on a body that carries a file: the largest file, with room for JSON's escapes.
constexpr std::size_t max_file_body_size = 20'000'000;
constexpr Duration stream_interval = 10ms;
constexpr Duration request_timeout = 5s;
constexpr Duration handler_timeout = 2min;
constexpr Duration response_timeout = 30s;
/// How long a connection stays open after an early response, so that a client that is still sending can read why it was
/// refused.
constexpr Duration linger = 1s;
constexpr Duration cost_of_request = 2ms;
constexpr Duration max_credit = 1s;
constexpr Duration max_rest = 1s;

/// Compares in constant time, so that the time does not tell how much of the token was right.
bool is_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t at = 0; at < given.size(); ++at) difference |= (given[at] ^ secret[at % secret.size()]) & 0xff;
  return difference == 0;
}

/// One request and its response.
class HttpExchange : public std::enable_shared_from_this<HttpExchange> {
 public:
  using Message = http::request<http::string_body>;

  using OnMessage = std::function<void(const Message&)>;

  explicit HttpExchange(Protocol::socket socket) : socket_{std::move(socket)}, deadline_{socket_.get_executor()} {
    parser_.header_limit(max_header_size);
    parser_.body_limit(max_file_body_size);
  }

  /// Reads the request's header. `take` must call respond() or read_body().
  void read_head(OnMessage take) {
    end_after(request_timeout);
    http::async_read_header(socket_, buffer_, parser_,
                            [self = shared_from_this(), take = std::move(take)](ErrorCode error, std::size_t /*size*/) {
                              if (self->stage_ != Stage::reading) return;
                              if (error) return self->refuse(error);
                              take(self->parser_.get());
                            });
  }

  void read_body(std::size_t limit, OnMessage take) {
    if (parser_.content_length().value_or(0) > limit) return refuse(http::error::body_limit);
    parser_.body_limit(limit);
    http::async_read(socket_, buffer_, parser_,
                     [self = shared_from_this(), take = std::move(take)](ErrorCode error, std::size_t /*size*/) {
                       if (self->stage_ != Stage::reading) return;
                       self->stage_ = Stage::waiting;
                       self->end_after(handler_timeout);
                       if (error) return self->refuse(error);
                       take(self->parser_.get());
                     });
  }

  void respond(Response response) {
    stage_ = response.stream ? Stage::streaming : Stage::responding;
    response_.result(static_cast<unsigned>(response.status));
    response_.set(http::field::content_type, std::string{response.type});
    if (response.status == Status::unauthorised) response_.set(http::field::www_authenticate, "Bearer");
    response_.keep_alive(false);
    response_.body() = std::move(response.body);
    stream_ = std::move(response.stream);
    if (stream_) {
      deadline_.cancel();
    } else {
      response_.prepare_payload();
      end_after(response_timeout);
    }
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
      if (!error && self->stream_) {
        self->await_hang_up();
        return self->send_more();
      }
      if (error || self->parser_.is_done()) return self->close();
      std::ignore = self->socket_.shutdown(Protocol::socket::shutdown_send, error);
      self->end_after(linger);
      self->discard_rest();
    });
  }

  bool is_open() const { return socket_.is_open(); }
  /// Whether the client still waits for the response. A client that has only shut its sending side does.
  bool is_listened_to() {
    pollfd state{socket_.native_handle(), 0, 0};
    return is_open() && poll(&state, 1, 0) == 0;
  }
  /// Whether the server is waiting for the client, rather than the client for the server.
  bool is_slow() const { return stage_ == Stage::reading || stage_ == Stage::responding; }

  void close() {
    ErrorCode ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  enum class Stage : std::uint8_t { reading, waiting, responding, streaming };

  void send_more() {
    std::optional<std::string> more = is_open() ? stream_->read() : std::nullopt;
    if (!more) return close();
    response_.body() = std::move(*more);
    const auto go_on = [self = shared_from_this()](ErrorCode error, std::size_t /*size*/ = 0) {
      if (error) return self->close();
      self->send_more();
    };
    if (!response_.body().empty()) return asio::async_write(socket_, asio::buffer(response_.body()), go_on);
    deadline_.expires_after(stream_interval);
    deadline_.async_wait(go_on);
  }

  /// A client that sends anything more, or shuts its end, has had enough.
  void await_hang_up() {
    socket_.async_wait(Protocol::socket::wait_read,
                       [self = shared_from_this()](ErrorCode /*error*/) { self->stream_->finish(); });
  }

  void end_after(Duration time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](ErrorCode error) {
      const auto self = weak.lock();
      if (!self || error || self->stream_) return;
      if (self->stage_ != Stage::reading) return self->close();
      ErrorCode ignored;
      std::ignore = self->socket_.cancel(ignored);
      self->respond(Response::error(Status::timeout, "the request did not come whole in 5 s"));
    });
  }

  void refuse(ErrorCode error) {
    const bool too_large =
        error == http::error::header_limit || error == http::error::body_limit || error == http::error::buffer_overflow;
    respond(too_large ? Response::error(Status::too_large,
                                        "a request has at most 8 KB of headers and 64 KB of body, or 20 MB with a file")
                      : Response::error(Status::bad_request, "this is not an HTTP request"));
  }

  void discard_rest() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(max_header_size),
                            [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
                              if (error) return self->close();
                              self->discard_rest();
                            });
  }

  Protocol::socket socket_;
  asio::steady_timer deadline_;
  Stage stage_ = Stage::reading;
  boost::beast::flat_buffer buffer_{max_header_size + max_body_size};
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
  std::shared_ptr<Stream> stream_;
};

/// A listening socket. Each has limits of its own, so that the network cannot lock the owner out.
struct Listener {
  Listener(asio::io_context& context, bool is_tcp) : acceptor{context}, retry{context}, is_public{is_tcp} {}

  /// Returns whether a new client fits. A slow client is closed to make room.
  bool make_room() {
    std::erase_if(clients, [](const auto& client) { return client.expired() || !client.lock()->is_open(); });
    if (clients.size() < max_clients) return true;
    const auto slow = std::ranges::find_if(clients, [](const auto& client) { return client.lock()->is_slow(); });
    if (slow == clients.end()) return false;
    slow->lock()->close();
    clients.erase(slow);
    return true;
  }

  Clock::time_point next_accept_time() {
    return paid_until = std::max(paid_until, Clock::now() - max_credit) + cost_of_request;
  }

  asio::basic_socket_acceptor<Protocol> acceptor;
  asio::steady_timer retry;
  bool is_public;
  std::deque<std::weak_ptr<HttpExchange>> clients;
  Clock::time_point paid_until = Clock::time_point::min();
};

}  // namespace

Endpoints::Tcp Endpoints::Tcp::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::uint64_t port = parse_unsigned(text.substr(colon + 1)).value_or(0);
  std::string_view host = colon == std::string_view::npos || colon == 0 ? "localhost" : text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (port == 0 || port > 0xffff || (!bracketed && host.find(':') != std::string_view::npos))
    throw InputError{quote(text) + " is not a place to listen; write it like 9470, 0.0.0.0:9470 or [::]:9470"};
  if (bracketed) host = host.substr(1, host.size() - 2);
  return {IpAddress::parse(host == "localhost" ? "127.0.0.1" : host), static_cast<std::uint16_t>(port)};
}

class Server::State {
 public:
  State(const Endpoints& endpoints, std::vector<Route> routes, Handler handler)
      : token_{endpoints.token}, routes_{std::move(routes)}, handler_{std::move(handler)} {
    for (const std::string_view topic : topics) routes_.push_back({std::string{topic}});
    routes_.insert(routes_.end(), {{"metrics"},
                                   {"trace"},
                                   {"capture", true},
                                   {"config/history"},
                                   {"config/diff", true, true},
                                   {"config/apply", true, true},
                                   {"config/confirm", true},
                                   {"config/rollback", true}});
    if (endpoints.tcp) {
      const IpAddress& address = endpoints.tcp->address;
      const asio::ip::address own = address.is_ipv4() ? asio::ip::address{asio::ip::address_v4{address.ipv4()}}
                                                      : asio::ip::address{asio::ip::address_v6{address.ipv6()}};
      if (const ErrorCode error = open(asio::ip::tcp::endpoint{own, endpoints.tcp->port}, true)) {
        throw InputError{"cannot listen at " + to_text(address) + " port " + std::to_string(endpoints.tcp->port) +
                         ": " + error.message() + "; name another place with --listen"};
      }
    }
    if (const ErrorCode error = open(asio::local::stream_protocol::endpoint{endpoints.socket.string()}, false)) {
      throw InputError{"cannot make a socket at " + quote(endpoints.socket.string()) + ": " + error.message() +
                       "; name another with --socket"};
    }
    socket_ = endpoints.socket;
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    context_.stop();
    if (thread_.joinable()) thread_.join();
    std::error_code ignored;
    std::filesystem::remove(socket_, ignored);
  }

  void start() {
    for (Listener& listener : listeners_) accept(listener);
    thread_ = std::thread{[this] { context_.run(); }};
    pthread_setname_np(thread_.native_handle(), "weft-api");
  }

 private:
  struct PendingRequest {
    std::shared_ptr<HttpExchange> exchange;
    Request request;
    bool is_public;
  };

  ErrorCode open(const Protocol::endpoint& place, bool is_tcp) {
    auto& acceptor = listeners_.emplace_back(context_, is_tcp).acceptor;
    ErrorCode error;
    if (acceptor.open(place.protocol(), error)) return error;
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    // Linux gives the file the socket's mode, so it is never open to others, even for a moment.
    fchmod(acceptor.native_handle(), S_IRUSR | S_IWUSR);
    if (is_tcp) acceptor.set_option(asio::socket_base::reuse_address{true});
    return acceptor.bind(place, error) ? error : acceptor.listen(SOMAXCONN, error);
  }

  void accept(Listener& listener) {
    listener.acceptor.async_accept([this, &listener](ErrorCode error, Protocol::socket socket) {
      if (!error && listener.make_room()) {
        const auto exchange = std::make_shared<HttpExchange>(std::move(socket));
        listener.clients.push_back(exchange);
        exchange->read_head(
            [this, &listener, exchange](const HttpExchange::Message& message) { admit(listener, exchange, message); });
      }
      // Clients past the rate wait in the kernel, where they cost nothing. So do all when no descriptor is left.
      listener.retry.expires_at(error ? Clock::now() + 100ms : listener.next_accept_time());
      listener.retry.async_wait([this, &listener](ErrorCode /*error*/) { accept(listener); });
    });
  }

  void admit(const Listener& listener, const std::shared_ptr<HttpExchange>& exchange,
             const HttpExchange::Message& message) {
    try {
      Request request = Request::from_target({message.target().data(), message.target().size()});
      if (std::optional<Response> rejection = rejection_of(listener, request, message))
        return exchange->respond(std::move(*rejection));
      const bool takes_file = std::ranges::find(routes_, request.route, &Route::name)->takes_file;
      exchange->read_body(
          takes_file ? max_file_body_size : max_body_size,
          [this, &listener, exchange, request = std::move(request)](const HttpExchange::Message& whole) {
            pending_.emplace_back(PendingRequest{exchange, request, listener.is_public}).request.body = whole.body();
            if (!std::exchange(busy_, true)) dispatch_next();
          });
    } catch (const InputError& error) {
      exchange->respond(Response::error(Status::bad_request, error.what()));
    }
  }

  std::optional<Response> rejection_of(const Listener& listener, const Request& request,
                                       const HttpExchange::Message& message) const {
    const auto route = std::ranges::find(routes_, request.route, &Route::name);
    if (route == routes_.end()) return Response::error(Status::not_found, "there is no such topic");
    // A trace changes nothing, and has a body.
    const bool is_posted = route->changes || route->name == "trace";
    if (message.method() != (is_posted ? http::verb::post : http::verb::get))
      return Response::error(Status::wrong_method, is_posted ? "use POST" : "use GET");
    if (!route->changes || !listener.is_public) return {};
    if (token_.empty())
      return Response::error(Status::forbidden, "TCP is read-only; use the Unix socket, or start with --token-file");
    const auto given = message[http::field::authorization];
    if (is_secret({given.data(), given.size()}, "Bearer " + token_)) return {};
    return Response::error(Status::unauthorised, "a change needs the header Authorization: Bearer TOKEN");
  }

  /// Gives the handler the next request. Those from the Unix socket come first, and one whose client has given up is
  /// dropped.
  void dispatch_next() {
    std::erase_if(pending_, [](const PendingRequest& pending) { return !pending.exchange->is_listened_to(); });
    std::ranges::stable_partition(pending_, [](const PendingRequest& pending) { return !pending.is_public; });
    busy_ = !pending_.empty();
    if (!busy_) return;
    handler_(pending_.front().request, [this, asked = Clock::now()](Response response) {
      asio::post(context_, [this, took = Clock::now() - asked, given = std::move(response)]() mutable {
        pending_.front().exchange->respond(std::move(given));
        pending_.pop_front();
        rest_.expires_after(std::min<Duration>(took, max_rest));
        rest_.async_wait([this](ErrorCode /*error*/) { dispatch_next(); });
      });
    });
  }

  asio::io_context context_{1};
  std::filesystem::path socket_;
  std::string token_;
  std::vector<Route> routes_;
  Handler handler_;
  std::list<Listener> listeners_;
  std::deque<PendingRequest> pending_;  // the handler has the first
  asio::steady_timer rest_{context_};
  bool busy_ = false;
  std::thread thread_;
};

Server::Server(const Endpoints& endpoints, std::vector<Route> routes, Handler handler)
    : state_{std::make_unique<State>(endpoints, std::move(routes), std::move(handler))} {}

Server::~Server() = default;

void Server::start() { state_->start(); }

}  // namespace weft::api
