#pragma once

#include <sys/socket.h>
#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include "base/wire.hpp"
#include "os/descriptor.hpp"

namespace weft {

// Stream sockets at a path in the file system.

inline constexpr std::chrono::seconds stream_timeout{10};

/// A connected socket whose calls time out after `stream_timeout`. If the result is not open, errno says why.
FileDescriptor connect_stream(const std::string& path);
/// Whether the path is a socket that nothing listens at, as a killed process leaves.
bool is_stale_socket(const std::string& path);
/// Throws InputError if the path is too long for a socket.
void check_socket_path(const std::string& path);
/// Makes a path free to serve at, by removing a stale socket. Throws InputError if anything else is there.
void claim_socket_path(const std::string& path);

// Sockets that keep message boundaries. Their names are abstract, so each network namespace has its own.

FileDescriptor listen_abstract(const std::string& name);
/// The result is not open if nothing listens at the name.
FileDescriptor connect_abstract(const std::string& name);
std::pair<FileDescriptor, FileDescriptor> socket_pair();

struct UnixMessage {
  std::vector<std::uint8_t> bytes;  // empty if there was no message
  std::vector<FileDescriptor> descriptors;
  bool closed = false;
};

/// Returns false if the other end has gone.
bool send_message(const FileDescriptor& socket, ByteView bytes, std::span<const int> descriptors = {});
/// Takes up to 1 KB and 8 descriptors.
UnixMessage receive_message(const FileDescriptor& socket);
/// Sends a text that text_in() can tell from other messages. It may be empty.
void send_text(const FileDescriptor& socket, const std::string& text);
std::optional<std::string> text_in(const UnixMessage& message);

/// The process and the user at the other end of a connection. If the kernel does not say, the pid is 0 and the uid -1.
ucred peer_credentials(const FileDescriptor& socket);

// Abstract names as locks between processes. The kernel releases one when its holder ends.

/// Holds the name while the result is open. The result is not open if another socket holds the name.
FileDescriptor bind_abstract_name(const std::string& name);
/// Looks in the network namespace in which `probe` was made by open_datagram_socket().
bool is_abstract_name_bound(const FileDescriptor& probe, const std::string& name);
FileDescriptor open_datagram_socket();

}  // namespace weft
