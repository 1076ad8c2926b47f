#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/wire.hpp"
#include "os/descriptor.hpp"

// Unix sockets that keep message boundaries. Their names are abstract, so each network namespace has its own.
namespace weft::verbs {

FileDescriptor listen_at(const std::string& name);
/// A negative descriptor when nothing listens there.
FileDescriptor connect_at(const std::string& name);

std::pair<FileDescriptor, FileDescriptor> socket_pair();

/// Holds a name while it is open. A negative descriptor when another has the name.
FileDescriptor claim(const std::string& name);
/// A socket for is_claimed() to ask with, in the caller's network namespace.
FileDescriptor open_probe();
bool is_claimed(const FileDescriptor& probe, const std::string& name);

/// Returns false when the other end has gone.
bool send_message(const FileDescriptor& socket, ByteView bytes, std::span<const int> descriptors = {});

struct LocalMessage {
  std::vector<std::uint8_t> bytes;  // empty when there was none
  std::vector<FileDescriptor> descriptors;
  bool closed = false;
};
/// Takes up to 1 KB and 8 descriptors.
LocalMessage receive_message(const FileDescriptor& socket);

/// The text may be empty.
void send_text(const FileDescriptor& socket, const std::string& text);
std::optional<std::string> text_in(const LocalMessage& message);

}  // namespace weft::verbs
