#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "transport/roce/frame.hpp"

// What a queue pair's owner gives it and gets back. It follows the verbs, so that a library can map one onto the other.
namespace weft::roce {

/// A range of registered memory. The transport never treats the address as a pointer.
struct Extent {
  std::uint64_t address = 0;
  std::uint32_t length = 0;
  std::uint32_t key = 0;
};

struct ReceiveRequest {
  std::uint64_t id = 0;
  std::vector<Extent> local{};
};

enum class Access : std::uint8_t { local_read, local_write, remote_read, remote_write, remote_atomic };

/// The memory behind a queue pair: a program's, or a pattern in a lab.
class Memory {
 public:
  virtual ~Memory() = default;

  /// Whether the key is valid, covers the range and grants this access.
  virtual bool allows(const Extent& extent, Access access) const = 0;
  // Call these two after allows(). They fail only when the memory has gone since.
  virtual bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) = 0;
  virtual bool write(std::uint32_t key, std::uint64_t address, ByteView from) = 0;

  /// Makes a memory window's key invalid, as a peer's send asks. Returns false when the peer may not.
  virtual bool invalidate(std::uint32_t /*key*/) { return false; }

  /// A buffer from a shared receive queue, for a queue pair that has none of its own.
  virtual std::optional<ReceiveRequest> take_shared_buffer() { return {}; }
};

enum class Operation : std::uint8_t { send, write, read, compare_swap, fetch_add, receive, receive_write };

inline constexpr std::uint32_t longest_message = 1U << 31;

/// Where a datagram goes.
struct DatagramAddress {
  Path path;
  QpNumber qp = 0;
  std::uint32_t queue_key = 0;
};

struct SendRequest {
  std::uint64_t id = 0;
  Operation operation = Operation::send;
  std::vector<Extent> local{};  // the data's source; for a read or an atomic, the result's place
  std::uint64_t remote_address = 0;
  std::uint32_t remote_key = 0;
  std::optional<std::uint32_t> immediate{};
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
  bool solicited = false;
  bool invalidates = false;  // `immediate` is then the key that the peer is to invalidate
  bool fenced = false;       // waits until the reads and atomics before it are complete
};

enum class Status : std::uint8_t {
  success,
  local_length_error,
  local_protection_error,
  flushed,
  bad_response,
  remote_invalid_request,
  remote_access_error,
  remote_operation_error,
  retry_exceeded,
  rnr_retry_exceeded,
};

/// The status's name, such as "retry_exceeded".
std::string to_text(Status status);

struct Completion {
  std::uint64_t id = 0;
  Status status = Status::success;
  Operation operation = Operation::send;  // receive_write is a write with an immediate, at its target
  std::uint32_t length = 0;
  std::optional<std::uint32_t> immediate{};
  QpNumber source_qp = 0;  // the sender's queue pair, for a datagram
  bool solicited = false;
  bool invalidated = false;  // `immediate` is then the key that the send invalidated
};

}  // namespace weft::roce
