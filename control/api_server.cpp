#include "control/api_server.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <nlohmann/json.hpp>

#include "control/topics.hpp"
#include "net/text.hpp"

namespace weft {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Protocol = asio::local::stream_protocol;
using ErrorCode = boost::system::error_code;

struct Handlers {
  ApiServer::Handler topics;
  std::vector<ApiServer::Route> routes;
};
using SharedHandler = std::shared_ptr<const Handlers>;

constexpr long most_clients = 32;
constexpr std::size_t largest_request = 8192;
constexpr std::chrono::seconds patience{30};
constexpr std::string_view route_prefix = "/v1/";
constexpr std::string_view match_key = "?match=";

/// One request and its answer.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Protocol::socket socket, SharedHandler handler)
      : socket_{std::move(socket)}, deadline_{socket_.get_executor(), patience}, handler_{std::move(handler)} {}

  void start() {
    parser_.body_limit(largest_request);
    deadline_.async_wait([weak = weak_from_this()](ErrorCode error) {
      if (const auto self = weak.lock(); self && !error) self->socket_.close();
    });
    http::async_read(socket_, buffer_, parser_, [self = shared_from_this()](ErrorCode error, std::size_t /*size*/) {
      if (error) return self->refuse(http::status::bad_request, "this is not an HTTP request of up to 8 KB");
      self->route();
    });
  }

 private:
  void route() {
    const auto& request = parser_.get();
    const std::string whole{request.target().data(), request.target().size()};
    const std::size_t query = std::min(whole.find(match_key), whole.size());
    const std::string target = whole.substr(0, query);
    const std::string topic = target.starts_with(route_prefix) ? target.substr(route_prefix.size()) : "";
    const auto further = std::ranges::find(handler_->routes, topic, &ApiServer::Route::name);
    if (further != handler_->routes.end()) return follow(*further);
    if (std::ranges::count(topics, topic) == 0) return refuse(http::status::not_found, "there is no such topic");
    if (request.method() != http::verb::get) return refuse(http::status::method_not_allowed, "use GET");
    RouteMatch match;
    try {
      match = RouteMatch::parse(whole.substr(std::min(query + match_key.size(), whole.size())));
    } catch (const InputError&) {
      return refuse(http::status::bad_request, "a match is a MAC address, an IP address or a VNI");
    }
    handler_->topics(topic, match, [self = shared_from_this()](std::string json) {
      self->answer(http::status::ok, std::move(json));
    });
  }

  void follow(const ApiServer::Route& further) {
    if (parser_.get().method() != (further.changes ? http::verb::post : http::verb::get)) {
      return refuse(http::status::method_not_allowed, further.changes ? "use POST" : "use GET");
    }
    try {
      answer(http::status::ok, further.answer(parser_.get().body()));
    } catch (const InputError& error) {
      refuse(http::status::bad_request, error.what());
    }
  }

  void refuse(http::status status, const std::string& cause) {
    answer(status, Json{{"error", cause}}.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  void answer(http::status status, std::string json) {
    response_.result(status);
    response_.set(http::field::content_type, "application/json");
    response_.keep_alive(false);
    response_.body() = std::move(json);
    response_.prepare_payload();
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode /*error*/, std::size_t /*size*/) {});
  }

  Protocol::socket socket_;
  asio::steady_timer deadline_;
  SharedHandler handler_;
  boost::beast::flat_buffer buffer_{largest_request};
  http::request_parser<http::string_body> parser_;
  http::response<http::string_body> response_;
};

}  // namespace

class ApiServer::Listener {
 public:
  Listener(asio::io_context& context, std::filesystem::path path, Handlers handlers)
      : acceptor_{context, Protocol{}},
        retry_{context},
        path_{std::move(path)},
        handler_{std::make_shared<const Handlers>(std::move(handlers))} {
    // Linux gives the file the socket's mode, so it is never open to others, even for a moment.
    fchmod(acceptor_.native_handle(), S_IRUSR | S_IWUSR);
    ErrorCode error;
    if (acceptor_.bind(Protocol::endpoint{path_.string()}, error)) {
      throw InputError{"cannot make a socket at " + quote(path_.string()) + ": " + error.message() +
                       "; name another with --socket"};
    }
    acceptor_.listen();
    accept();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

 private:
  void accept() {
    acceptor_.async_accept([this](ErrorCode error, Protocol::socket socket) {
      if (error == asio::error::operation_aborted) return;
      if (error) return accept_later();
      // Each client holds the handler, which so counts them.
      if (handler_.use_count() <= most_clients) std::make_shared<Exchange>(std::move(socket), handler_)->start();
      accept();
    });
  }

  /// With no descriptors left, accepting again at once would spin.
  void accept_later() {
    retry_.expires_after(std::chrono::milliseconds{100});
    retry_.async_wait([this](ErrorCode error) {
      if (!error) accept();
    });
  }

  Protocol::acceptor acceptor_;
  asio::steady_timer retry_;
  std::filesystem::path path_;
  SharedHandler handler_;
};

ApiServer::ApiServer(EventLoop& loop, const std::filesystem::path& socket, Handler handler, std::vector<Route> routes)
    : listener_{std::make_unique<Listener>(loop.context(), socket, Handlers{std::move(handler), std::move(routes)})} {}

ApiServer::~ApiServer() = default;

}  // namespace weft
