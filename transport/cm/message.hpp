#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "transport/roce/frame.hpp"

// The connection manager's messages (InfiniBand volume 1, chapter 12), as rdma_cm uses them (annex A11).
namespace weft::cm {

inline constexpr roce::QpNumber management_qp = 1;
inline constexpr std::uint32_t management_key = 0x8001'0000;
inline constexpr std::size_t datagram_size = 256;

enum class Type : std::uint8_t {
  request = 0x10,
  receipt,  // MRA: the answer will take longer
  reject,
  reply,
  ready,
  disconnect_request,
  disconnect_reply,
  resolve_request,  // SIDR: which datagram queue pair has this service?
  resolve_reply,
};

/// The type's name in the standard, such as "REQ".
std::string to_text(Type type);
std::size_t private_size(Type type);

namespace reason {
// These reasons go in a REJ.
inline constexpr std::uint16_t unknown_id = 6;
inline constexpr std::uint16_t no_listener = 8;
inline constexpr std::uint16_t wrong_transport = 9;
inline constexpr std::uint16_t stale = 10;
inline constexpr std::uint16_t wrong_mtu = 26;
inline constexpr std::uint16_t by_program = 28;
// These reasons go in a SIDR_REP.
inline constexpr std::uint16_t resolved = 0;
inline constexpr std::uint16_t no_service = 1;
inline constexpr std::uint16_t refused = 2;
}  // namespace reason

/// The kind of message that a REJ or an MRA answers.
enum class Subject : std::uint8_t { request, reply, other };

/// The wait that a timeout's code stands for.
constexpr Duration timeout_of(unsigned code) { return Duration{std::int64_t{4096} << code}; }

/// Any message. Its type says which fields are on the wire.
struct Message {
  Type type = Type::request;
  std::uint64_t transaction = 0;
  std::uint32_t local_id = 0;  // the sender's id for the connection
  std::uint32_t remote_id = 0;
  std::uint64_t service = 0;
  std::uint64_t guid = 0;
  roce::QpNumber qp = 0;  // the sender's queue pair, but in a DREQ the receiver's
  std::uint32_t psn = 0;  // the first PSN that the sender expects
  std::uint32_t queue_key = 0;
  std::uint8_t transport = 0;  // 0 is RC
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retries = 0;
  std::uint8_t rnr_retries = 0;
  std::uint8_t mtu_code = 0;
  std::uint8_t ack_timeout = 0;
  std::uint8_t answer_timeout = 0;  // how long the sender may take, as a code
  std::uint8_t cm_retries = 0;
  bool flow_control = false;
  bool shared_receives = false;
  Ipv6Octets local_gid{};
  Ipv6Octets remote_gid{};
  std::uint32_t flow_label = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 0;
  Subject subject = Subject::request;
  std::uint16_t reason = 0;
  std::vector<std::uint8_t> private_data{};  // padded or cut to private_size() on the wire

  bool opens() const { return type == Type::request || type == Type::resolve_request; }
  /// An answer to this message, with only its type and its ids filled in.
  Message answer(Type answer_type) const {
    return {.type = answer_type, .transaction = transaction, .local_id = remote_id, .remote_id = local_id};
  }
  bool operator==(const Message&) const = default;
};

std::array<std::uint8_t, datagram_size> encode(const Message& message);
std::optional<Message> decode(ByteView datagram);

/// The message in a packet to queue pair 1, if it holds one.
std::optional<Message> message_in(const roce::Received& packet);
/// The whole Ethernet frame that carries a message.
std::vector<std::uint8_t> frame_of(const Message& message, const roce::Path& path);
/// The way back to the sender of an untagged frame.
roce::Path path_back(ByteView frame, const roce::Received& packet);

/// A host's answer to a message that no program there is waiting for.
std::optional<Message> answer_to_stray(const Message& message);

/// A service is a port in one of rdma_cm's port spaces.
constexpr std::uint64_t service_of(std::uint16_t space, std::uint16_t port) {
  return std::uint64_t{space} << 16 | port;
}

/// The header that begins the private data of a request to one of rdma_cm's services.
struct [[gnu::may_alias]] IpHeader {
  std::uint8_t version;
  std::uint8_t ip_version;  // in the high four bits
  Be16 source_port;
  Ipv6Octets source;  // an IPv4 address is in the last four bytes
  Ipv6Octets destination;

  static IpHeader make(const IpAddress& source, std::uint16_t port, const IpAddress& destination);
};

}  // namespace weft::cm
