#include "mgmt/api/client_connection.hpp"

#include <sys/socket.h>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <limits>

namespace weft::api {
namespace {

/// A blocking socket as a stream for Beast. Asio's own sockets would wait for ever, whatever SO_RCVTIMEO says.
class TimedSocket {
 public:
  explicit TimedSocket(FileDescriptor socket) : socket_{std::move(socket)} {}

  int fd() const { return socket_.get(); }

  std::size_t read_some(const auto& buffers, boost::system::error_code& error) {
    const boost::asio::mutable_buffer room = *boost::asio::buffer_sequence_begin(buffers);
    const std::size_t size = size_or_error(TEMP_FAILURE_RETRY(recv(fd(), room.data(), room.size(), 0)), error);
    if (size == 0 && !error) error = boost::asio::error::eof;
    return size;
  }

  std::size_t write_some(const auto& buffers, boost::system::error_code& error) {
    std::vector<iovec> pieces;
    for (const boost::asio::const_buffer piece : boost::beast::buffers_range_ref(buffers))
      pieces.push_back({const_cast<void*>(piece.data()), piece.size()});
    msghdr message{};
    message.msg_iov = pieces.data();
    message.msg_iovlen = pieces.size();
    return size_or_error(TEMP_FAILURE_RETRY(sendmsg(fd(), &message, MSG_NOSIGNAL)), error);
  }

  // Beast requires the throwing forms of a stream too, and does not call them.
  template <typename Buffers>
  std::size_t read_some(const Buffers& buffers);
  template <typename Buffers>
  std::size_t write_some(const Buffers& buffers);

 private:
  static std::size_t size_or_error(ssize_t result, boost::system::error_code& error) {
    error.assign(result < 0 ? errno : 0, boost::system::system_category());
    return result < 0 ? 0 : static_cast<std::size_t>(result);
  }

  FileDescriptor socket_;
};

}  // namespace

namespace http = boost::beast::http;

struct ClientConnection::State {
  explicit State(FileDescriptor connected) : socket{std::move(connected)} {}

  TimedSocket socket;
  boost::beast::flat_buffer buffer;
  http::response_parser<http::string_body> parser;
};

ClientConnection::ClientConnection(FileDescriptor socket, const std::string& target,
                                   const std::optional<std::string>& body)
    : state_{std::make_unique<State>(std::move(socket))} {
  constexpr unsigned http_1_1 = 11;
  constexpr std::size_t read_size = 65'536;
  state_->buffer.reserve(read_size);
  state_->parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  http::request<http::string_body> request{body ? http::verb::post : http::verb::get, target, http_1_1,
                                           body.value_or("")};
  request.set(http::field::host, "localhost");
  request.keep_alive(false);
  request.prepare_payload();
  // A server that refuses a request may hang up before it has all of it, and its response says why.
  boost::system::error_code ignored;
  http::write(state_->socket, request, ignored);
}

ClientConnection::~ClientConnection() = default;

int ClientConnection::fd() const { return state_->socket.fd(); }

ClientConnection::Progress ClientConnection::read_some() {
  boost::system::error_code error;
  if (!state_->parser.is_done()) http::read_some(state_->socket, state_->buffer, state_->parser, error);
  if (!error) return state_->parser.is_done() ? Progress::complete : Progress::partial;
  if (error == http::error::end_of_stream) return Progress::hung_up;
  if (error.category() != boost::system::system_category()) return Progress::malformed;
  errno = error.value();
  return errno == EAGAIN ? Progress::timed_out : Progress::failed;
}

std::optional<unsigned> ClientConnection::status() const {
  return state_->parser.is_header_done() ? std::optional{state_->parser.get().result_int()} : std::nullopt;
}

std::string ClientConnection::take_body() { return std::exchange(state_->parser.get().body(), {}); }

}  // namespace weft::api
