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
constexpr std::size_t largest_head = 8192;
constexpr std::size_t largest_body = 65'536;
/// A file of the largest size, with room for JSON's escapes.
constexpr std::size_t largest_file_body = 20'000'000;
constexpr Duration stream_interval = 10ms;
constexpr Duration patience_for_request = 5s;
constexpr Duration patience_for_switch = 2min;
constexpr Duration patience_for_reader = 30s;
/// So that a client that is still sending can read why it was refused.
constexpr Duration linger = 1s;
constexpr Duration cost_of_request = 2ms;
constexpr Duration max_credit = 1s;
constexpr Duration longest_rest = 1s;

/// In a time that does not tell how much of it was right.
bool is_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t at = 0; at < given.size(); ++at) difference |= (given[at] ^ secret[at % secret.size()]) & 0xff;
  return difference == 0;
}

/// One request and its answer.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  using Message = http::request<http::string_body>;

  using Taker = std::function<void(const Message&)>;

  explicit Exchange(Protocol::socket socket) : socket_{std::move(socket)}, deadline_{socket_.get_executor()} {
    parser_.header_limit(largest_head);
    parser_.body_limit(largest_file_body);
  }

  /// `take` must answer, or go on to read_body().
  void read_head(Taker take) {
    end_after(patience_for_request);
    http::async_read_header(socket_, buffer_, parser_,
                            [self = shared_from_this(), take = std::move(take)](ErrorCode error, std::size_t /*size*/) {
                              if (self->stage_ == Stage::reading)
                                error ? self->refuse(error) : take(self->parser_.get());
                            });
  }

  void read_body(std::size_t limit, Taker take) {
    if (parser_.content_length().value_or(0) > limit) return refuse(http::error::body_limit);
    parser_.body_limit(limit);
    http::async_read(socket_, buffer_, parser_,
                     [self = shared_from_this(), take = std::move(take)](ErrorCode error, std::size_t /*size*/) {
                       if (self->stage_ != Stage::reading) return;
                       self->stage_ = Stage::waiting;
                       self->end_after(patience_for_switch);
                       error ? self->refuse(error) : take(self->parser_.get());
                     });
  }

  void answer(Answer answer) {
    stage_ = answer.stream ? Stage::streaming : Stage::answering;
    response_.result(static_cast<unsigned>(answer.status));
    response_.set(http::field::content_type, std::string{answer.type});
    if (answer.status == Status::unauthorised) response_.set(http::field::www_authenticate, "Bearer");
    response_.keep_alive(false);
    response_.body() = std::move(answer.body);
    stream_ = std::move(answer.stream);
    if (stream_) {
      deadline_.cancel();
    } else {
      response_.prepare_payload();
      end_after(patience_for_reader);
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
  /// A client that has only shut its sending side still listens.
  bool is_listened_to() {
    pollfd state{socket_.native_handle(), 0, 0};
    return is_open() && poll(&state, 1, 0) == 0;
  }
  /// Whether it is the client that is being waited for.
  bool is_slow() const { return stage_ == Stage::reading || stage_ == Stage::answering; }

  void close() {
    ErrorCode ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  enum class Stage : std::uint8_t { reading, waiting, answering, streaming };

  void send_more() {
    std::optional<std::string> more = is_open() ? stream_->read() : std::nullopt;
    if (!more) return close();
    response_.body() = std::move(*more);
    const auto go_on = [self = shared_from_this()](ErrorCode error, std::size_t /*size*/ = 0) {
      error ? self->close() : self->send_more();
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
      self->answer(Answer::refusal(Status::timeout, "the request did not come whole in 5 s"));
    });
  }

  void refuse(ErrorCode error) {
    const bool too_large =
        error == http::error::header_limit || error == http::error::body_limit || error == http::error::buffer_overflow;
    answer(too_large ? Answer::refusal(Status::too_large,
                                       "a request has at most 8 KB of headers and 64 KB of body, or 20 MB with a file")
                     : Answer::refusal(Status::bad_request, "this is not an HTTP request"));
  }

  void discard_rest() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(largest_head),
                            [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
                              error ? self->close() : self->discard_rest();
                            });
  }

  Protocol::socket socket_;
  asio::steady_timer deadline_;
  Stage stage_ = Stage::reading;
  boost::beast::flat_buffer buffer_{largest_head + largest_body};
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
  std::shared_ptr<Stream> stream_;
};

/// A listening socket. Each has limits of its own, so that the network cannot lock the owner out.
struct Door {
  Door(asio::io_context& context, bool is_tcp) : acceptor{context}, retry{context}, is_public{is_tcp} {}

  /// A client that dawdles gives way to a new one.
  bool make_room() {
    std::erase_if(clients, [](const auto& client) { return client.expired() || !client.lock()->is_open(); });
    if (clients.size() < max_clients) return true;
    const auto slow = std::ranges::find_if(clients, [](const auto& client) { return client.lock()->is_slow(); });
    if (slow == clients.end()) return false;
    slow->lock()->close();
    clients.erase(slow);
    return true;
  }

  Clock::time_point next_turn() {
    return paid_until = std::max(paid_until, Clock::now() - max_credit) + cost_of_request;
  }

  asio::basic_socket_acceptor<Protocol> acceptor;
  asio::steady_timer retry;
  bool is_public;
  std::deque<std::weak_ptr<Exchange>> clients;
  Clock::time_point paid_until = Clock::time_point::min();
};

}  // namespace

Doors::Tcp Doors::Tcp::parse(std::string_view text) {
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
  State(const Doors& doors, std::vector<Route> routes, Handler handler)
      : token_{doors.token}, routes_{std::move(routes)}, handler_{std::move(handler)} {
    for (const std::string_view topic : topics) routes_.push_back({std::string{topic}});
    routes_.insert(routes_.end(), {{"metrics"},
                                   {"trace"},
                                   {"capture", true},
                                   {"config/history"},
                                   {"config/diff", true, true},
                                   {"config/apply", true, true},
                                   {"config/confirm", true},
                                   {"config/rollback", true}});
    if (doors.tcp) {
      const IpAddress& address = doors.tcp->address;
      const asio::ip::address own = address.is_ipv4() ? asio::ip::address{asio::ip::address_v4{address.ipv4()}}
                                                      : asio::ip::address{asio::ip::address_v6{address.ipv6()}};
      if (const ErrorCode error = open(asio::ip::tcp::endpoint{own, doors.tcp->port}, true)) {
        throw InputError{"cannot listen at " + to_text(address) + " port " + std::to_string(doors.tcp->port) + ": " +
                         error.message() + "; name another place with --listen"};
      }
    }
    if (const ErrorCode error = open(asio::local::stream_protocol::endpoint{doors.socket.string()}, false)) {
      throw InputError{"cannot make a socket at " + quote(doors.socket.string()) + ": " + error.message() +
                       "; name another with --socket"};
    }
    socket_ = doors.socket;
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
    for (Door& door : doors_) accept(door);
    thread_ = std::thread{[this] { context_.run(); }};
    pthread_setname_np(thread_.native_handle(), "weft-api");
  }

 private:
  struct Question {
    std::shared_ptr<Exchange> exchange;
    Request request;
    bool is_public;
  };

  ErrorCode open(const Protocol::endpoint& place, bool is_tcp) {
    auto& acceptor = doors_.emplace_back(context_, is_tcp).acceptor;
    ErrorCode error;
    if (acceptor.open(place.protocol(), error)) return error;
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    // Linux gives the file the socket's mode, so it is never open to others, even for a moment.
    fchmod(acceptor.native_handle(), S_IRUSR | S_IWUSR);
    if (is_tcp) acceptor.set_option(asio::socket_base::reuse_address{true});
    return acceptor.bind(place, error) ? error : acceptor.listen(SOMAXCONN, error);
  }

  void accept(Door& door) {
    door.acceptor.async_accept([this, &door](ErrorCode error, Protocol::socket socket) {
      if (!error && door.make_room()) {
        const auto exchange = std::make_shared<Exchange>(std::move(socket));
        door.clients.push_back(exchange);
        exchange->read_head(
            [this, &door, exchange](const Exchange::Message& message) { admit(door, exchange, message); });
      }
      // Clients past the rate wait in the kernel, where they cost nothing. So do all when no descriptor is left.
      door.retry.expires_at(error ? Clock::now() + 100ms : door.next_turn());
      door.retry.async_wait([this, &door](ErrorCode /*error*/) { accept(door); });
    });
  }

  void admit(const Door& door, const std::shared_ptr<Exchange>& exchange, const Exchange::Message& message) {
    try {
      Request request = Request::from_target({message.target().data(), message.target().size()});
      if (std::optional<Answer> refusal = refusal_of(door, request, message))
        return exchange->answer(std::move(*refusal));
      const bool takes_file = std::ranges::find(routes_, request.route, &Route::name)->takes_file;
      exchange->read_body(takes_file ? largest_file_body : largest_body,
                          [this, &door, exchange, request = std::move(request)](const Exchange::Message& whole) {
                            questions_.emplace_back(Question{exchange, request, door.is_public}).request.body =
                                whole.body();
                            if (!std::exchange(busy_, true)) ask_next();
                          });
    } catch (const InputError& error) {
      exchange->answer(Answer::refusal(Status::bad_request, error.what()));
    }
  }

  std::optional<Answer> refusal_of(const Door& door, const Request& request, const Exchange::Message& message) const {
    const auto route = std::ranges::find(routes_, request.route, &Route::name);
    if (route == routes_.end()) return Answer::refusal(Status::not_found, "there is no such topic");
    // A trace changes nothing, and has a body.
    const bool is_posted = route->changes || route->name == "trace";
    if (message.method() != (is_posted ? http::verb::post : http::verb::get))
      return Answer::refusal(Status::wrong_method, is_posted ? "use POST" : "use GET");
    if (!route->changes || !door.is_public) return {};
    if (token_.empty())
      return Answer::refusal(Status::forbidden, "TCP is read-only; use the Unix socket, or start with --token-file");
    const auto given = message[http::field::authorization];
    if (is_secret({given.data(), given.size()}, "Bearer " + token_)) return {};
    return Answer::refusal(Status::unauthorised, "a change needs the header Authorization: Bearer TOKEN");
  }

  /// The owner's come first. A change whose client has given up is not made.
  void ask_next() {
    std::erase_if(questions_, [](const Question& question) { return !question.exchange->is_listened_to(); });
    std::ranges::stable_partition(questions_, [](const Question& question) { return !question.is_public; });
    busy_ = !questions_.empty();
    if (!busy_) return;
    handler_(questions_.front().request, [this, asked = Clock::now()](Answer answer) {
      asio::post(context_, [this, took = Clock::now() - asked, given = std::move(answer)]() mutable {
        questions_.front().exchange->answer(std::move(given));
        questions_.pop_front();
        rest_.expires_after(std::min<Duration>(took, longest_rest));
        rest_.async_wait([this](ErrorCode /*error*/) { ask_next(); });
      });
    });
  }

  asio::io_context context_{1};
  std::filesystem::path socket_;
  std::string token_;
  std::vector<Route> routes_;
  Handler handler_;
  std::list<Door> doors_;
  std::deque<Question> questions_;  // the first is being answered
  asio::steady_timer rest_{context_};
  bool busy_ = false;
  std::thread thread_;
};

Server::Server(const Doors& doors, std::vector<Route> routes, Handler handler)
    : state_{std::make_unique<State>(doors, std::move(routes), std::move(handler))} {}

Server::~Server() = default;

void Server::start() { state_->start(); }

}  // namespace weft::api
