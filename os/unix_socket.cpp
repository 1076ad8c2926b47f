#include "os/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include "base/text.hpp"

namespace weft {
namespace {

constexpr std::size_t max_descriptors = 8;
constexpr std::size_t max_message_size = 1024;
constexpr char text_mark = '"';

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(max_descriptors * sizeof(int))> bytes{};
};

FileDescriptor open_socket(int type) {
  return FileDescriptor{checked(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "open a socket")};
}

/// Calls bind or connect with an abstract name.
int with_name(auto call, const FileDescriptor& socket, const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + 1 + length);
}

}  // namespace

FileDescriptor connect_stream(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  FileDescriptor connection = open_socket(SOCK_STREAM);
  const timeval timeout{stream_timeout.count(), 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(connection.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return connection;
  const int error = errno;
  connection = FileDescriptor{};
  errno = error;
  return connection;
}

bool is_stale_socket(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_socket(path, ignored) && !connect_stream(path).is_open() && errno == ECONNREFUSED;
}

void check_socket_path(const std::string& path) {
  if (path.size() >= sizeof(sockaddr_un::sun_path)) {
    throw InputError{quote(path) + " is too long for a socket; use a path of up to 107 characters"};
  }
}

void claim_socket_path(const std::string& path) {
  namespace fs = std::filesystem;
  check_socket_path(path);
  std::error_code ignored;
  if (is_stale_socket(path)) fs::remove(path, ignored);
  if (fs::is_socket(path, ignored)) {
    throw InputError{"another process serves " + quote(path) + "; stop it, or choose another path"};
  }
  if (fs::exists(fs::symlink_status(path, ignored))) {
    throw InputError{quote(path) + " exists and is not a socket; choose another path"};
  }
  if (!fs::is_directory(fs::absolute(path).parent_path(), ignored)) {
    throw InputError{"the folder of " + quote(path) + " does not exist; make it first"};
  }
}

FileDescriptor listen_abstract(const std::string& name) {
  FileDescriptor listener = open_socket(SOCK_SEQPACKET | SOCK_NONBLOCK);
  checked(with_name(bind, listener, name), "serve " + name);
  checked(listen(listener.get(), SOMAXCONN), "serve " + name);
  return listener;
}

FileDescriptor connect_abstract(const std::string& name) {
  FileDescriptor connection = open_socket(SOCK_SEQPACKET);
  return with_name(connect, connection, name) == 0 ? std::move(connection) : FileDescriptor{};
}

std::pair<FileDescriptor, FileDescriptor> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {FileDescriptor{ends[0]}, FileDescriptor{ends[1]}};
}

FileDescriptor bind_abstract_name(const std::string& name) {
  FileDescriptor holder = open_socket(SOCK_DGRAM);
  return with_name(bind, holder, name) == 0 ? std::move(holder) : FileDescriptor{};
}

FileDescriptor open_datagram_socket() { return open_socket(SOCK_DGRAM); }

bool is_abstract_name_bound(const FileDescriptor& probe, const std::string& name) {
  return with_name(connect, probe, name) == 0;
}

bool send_message(const FileDescriptor& socket, ByteView bytes, std::span<const int> descriptors) {
  iovec data{const_cast<std::uint8_t*>(bytes.data()), bytes.size()};
  Control control;
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  if (!descriptors.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket.get(), &message, MSG_NOSIGNAL)) >= 0;
}

UnixMessage receive_message(const FileDescriptor& socket) {
  UnixMessage received{std::vector<std::uint8_t>(max_message_size), {}};
  iovec data{received.bytes.data(), received.bytes.size()};
  Control control;
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control.bytes.data();
  message.msg_controllen = control.bytes.size();
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC));
  received.closed = size == 0 || (size < 0 && errno != EAGAIN);
  received.bytes.resize(size > 0 ? static_cast<std::size_t>(size) : 0);
  const cmsghdr* const rights = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  for (std::size_t at = 0; rights != nullptr && CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    received.descriptors.emplace_back(load<int>(CMSG_DATA(rights) + at));
  }
  return received;
}

void send_text(const FileDescriptor& socket, const std::string& text) {
  const std::string marked = text_mark + text;
  send_message(socket, {reinterpret_cast<const std::uint8_t*>(marked.data()), marked.size()});
}

std::optional<std::string> text_in(const UnixMessage& message) {
  if (message.bytes.empty() || message.bytes.front() != text_mark) return {};
  return std::string{message.bytes.begin() + 1, message.bytes.end()};
}

ucred peer_credentials(const FileDescriptor& socket) {
  ucred peer{0, static_cast<uid_t>(-1), 0};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace weft
