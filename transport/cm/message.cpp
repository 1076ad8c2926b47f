#include "transport/cm/message.hpp"

#include <algorithm>

namespace weft::cm {
namespace {

/// The start of every management datagram (§13.4.2).
struct [[gnu::may_alias]] DatagramHeader {
  std::array<std::uint8_t, 4> kind;
  Be32 status;
  Be64 transaction;
  Be16 attribute;
  std::array<std::uint8_t, 6> modifier;

  /// Base version 1, the CM's class, its version 2, and the method Send.
  static constexpr std::array<std::uint8_t, 4> of_cm{1, 7, 2, 3};
};

struct Shape {
  const char* name;
  std::size_t private_size;
};

constexpr std::array<Shape, 9> shapes{{{"REQ", 92},
                                       {"MRA", 222},
                                       {"REJ", 148},
                                       {"REP", 196},
                                       {"RTU", 224},
                                       {"DREQ", 220},
                                       {"DREP", 224},
                                       {"SIDR_REQ", 216},
                                       {"SIDR_REP", 136}}};

const Shape& shape_of(Type type) { return shapes[static_cast<unsigned>(type) - static_cast<unsigned>(Type::request)]; }

/// Where a field lies in a message's body. Bits count from the top of its first byte.
struct Place {
  unsigned byte;
  unsigned bits;
  unsigned skipped = 0;

  unsigned first_bit() const { return 8 * byte + skipped; }
};

constexpr unsigned local_gid_at = 56;
constexpr unsigned remote_gid_at = 72;

/// Calls `visit(field, place)` for each number that the message's type has.
void each_field(auto& message, auto visit) {
  using enum Type;
  // A SIDR_REP names only the request that it answers.
  visit(message.type == resolve_reply ? message.remote_id : message.local_id, Place{0, 32});
  if (!message.opens() && message.type != resolve_reply) visit(message.remote_id, Place{4, 32});
  switch (message.type) {
    case request:
      visit(message.service, Place{8, 64});
      visit(message.guid, Place{16, 64});
      visit(message.qp, Place{32, 24});
      visit(message.responder_resources, Place{35, 8});
      visit(message.initiator_depth, Place{39, 8});
      visit(message.answer_timeout, Place{43, 5});  // the peer is allowed the same time
      visit(message.transport, Place{43, 2, 5});
      visit(message.flow_control, Place{43, 1, 7});
      visit(message.psn, Place{44, 24});
      visit(message.answer_timeout, Place{47, 5});
      visit(message.retries, Place{47, 3, 5});
      visit(message.mtu_code, Place{50, 4});
      visit(message.rnr_retries, Place{50, 3, 5});
      visit(message.cm_retries, Place{51, 4});
      visit(message.shared_receives, Place{51, 1, 4});
      visit(message.flow_label, Place{88, 20});
      visit(message.traffic_class, Place{92, 8});
      visit(message.hop_limit, Place{93, 8});
      return visit(message.ack_timeout, Place{95, 5});
    case reply:
      visit(message.qp, Place{12, 24});
      visit(message.psn, Place{20, 24});
      visit(message.responder_resources, Place{24, 8});
      visit(message.initiator_depth, Place{25, 8});
      visit(message.flow_control, Place{26, 1, 7});
      visit(message.rnr_retries, Place{27, 3});
      visit(message.shared_receives, Place{27, 1, 3});
      return visit(message.guid, Place{28, 64});
    case receipt: visit(message.subject, Place{8, 2}); return visit(message.answer_timeout, Place{9, 5});
    case reject: visit(message.subject, Place{8, 2}); return visit(message.reason, Place{10, 16});
    case disconnect_request: return visit(message.qp, Place{8, 24});
    case resolve_request: return visit(message.service, Place{8, 64});
    case resolve_reply:
      visit(message.reason, Place{4, 8});
      visit(message.qp, Place{8, 24});
      visit(message.service, Place{12, 64});
      return visit(message.queue_key, Place{20, 32});
    case ready:
    case disconnect_reply: break;
  }
}

void write_bits(std::uint8_t* body, Place place, std::uint64_t value) {
  for (unsigned bit = place.first_bit() + place.bits; bit-- > place.first_bit(); value >>= 1) {
    body[bit / 8] |= (value & 1) << (7 - bit % 8);
  }
}

std::uint64_t read_bits(const std::uint8_t* body, Place place) {
  std::uint64_t value = 0;
  for (unsigned bit = place.first_bit(); bit < place.first_bit() + place.bits; ++bit) {
    value = value << 1 | (body[bit / 8] >> (7 - bit % 8) & 1);
  }
  return value;
}

}  // namespace

std::string to_text(Type type) { return shape_of(type).name; }
std::size_t private_size(Type type) { return shape_of(type).private_size; }

std::array<std::uint8_t, datagram_size> encode(const Message& message) {
  std::array<std::uint8_t, datagram_size> datagram{};
  store(datagram.data(),
        DatagramHeader{DatagramHeader::of_cm, 0, message.transaction, static_cast<std::uint16_t>(message.type), {}});
  std::uint8_t* const body = &datagram[sizeof(DatagramHeader)];
  each_field(message, [&](auto field, Place place) { write_bits(body, place, static_cast<std::uint64_t>(field)); });
  if (message.opens()) write_bits(body, {message.type == Type::request ? 48U : 4U, 16}, roce::default_partition);
  if (message.type == Type::request) {
    write_bits(body, {52, 32}, ~0U);  // RoCE has no LIDs
    store(body + local_gid_at, message.local_gid);
    store(body + remote_gid_at, message.remote_gid);
  }
  const std::size_t room = private_size(message.type);
  std::copy_n(message.private_data.begin(), std::min(room, message.private_data.size()), datagram.end() - room);
  return datagram;
}

std::optional<Message> decode(ByteView datagram) {
  if (datagram.size() != datagram_size) return {};
  const auto& start = header<DatagramHeader>(datagram.data());
  const unsigned attribute = start.attribute;
  if (start.kind != DatagramHeader::of_cm || attribute - static_cast<unsigned>(Type::request) >= shapes.size())
    return {};

  Message message{.type = static_cast<Type>(attribute), .transaction = start.transaction};
  const std::uint8_t* const body = &datagram[sizeof(DatagramHeader)];
  each_field(message,
             [&]<typename Field>(Field& field, Place place) { field = static_cast<Field>(read_bits(body, place)); });
  if (message.type == Type::request) {
    message.local_gid = load<Ipv6Octets>(body + local_gid_at);
    message.remote_gid = load<Ipv6Octets>(body + remote_gid_at);
  }
  const ByteView private_data = datagram.last(private_size(message.type));
  message.private_data.assign(private_data.begin(), private_data.end());
  return message;
}

std::optional<Message> message_in(const roce::Received& packet) {
  const roce::Headers& headers = packet.headers;
  if (packet.payload == nullptr || headers.opcode != roce::Opcode::ud_send || headers.dest_qp != management_qp)
    return {};
  return decode({packet.payload, packet.payload_size});
}

std::vector<std::uint8_t> frame_of(const Message& message, const roce::Path& path) {
  const roce::Headers headers{
      .opcode = roce::Opcode::ud_send, .dest_qp = management_qp, .deth = {management_key, management_qp}};
  const Family family = path.source.family();
  std::vector<std::uint8_t> frame(roce::frame_size(family, headers.opcode, datagram_size));
  roce::write_headers(frame.data(), path, headers, datagram_size);
  store(&frame[roce::payload_offset(family, headers.opcode)], encode(message));
  roce::seal(frame);
  return frame;
}

roce::Path path_back(ByteView frame, const roce::Received& packet) {
  const auto& ethernet = header<EthernetHeader>(frame.data());
  return {.source_mac = ethernet.destination,
          .destination_mac = ethernet.source,
          .source = packet.ip.destination(),
          .destination = packet.ip.source(),
          .source_port = packet.source_port,
          .traffic_class = packet.ip.traffic_class().with(Ecn::not_ect)};
}

std::optional<Message> answer_to_stray(const Message& message) {
  if (message.type == Type::disconnect_request) return message.answer(Type::disconnect_reply);
  if (message.type == Type::resolve_request) {
    Message answer = message.answer(Type::resolve_reply);
    answer.service = message.service;
    answer.reason = reason::no_service;
    return answer;
  }
  if (message.type != Type::request && message.type != Type::reply) return {};
  Message answer = message.answer(Type::reject);
  answer.subject = message.opens() ? Subject::request : Subject::reply;
  answer.reason = message.opens() ? reason::no_listener : reason::unknown_id;
  return answer;
}

IpHeader IpHeader::make(const IpAddress& source, std::uint16_t port, const IpAddress& destination) {
  IpHeader made{0, static_cast<std::uint8_t>(source.is_ipv4() ? 0x40 : 0x60), port, {}, {}};
  std::ranges::copy_backward(source.octets(), made.source.end());
  std::ranges::copy_backward(destination.octets(), made.destination.end());
  return made;
}

}  // namespace weft::cm
