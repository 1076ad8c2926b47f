#include "pipeline/features/edge_dcqcn/pair_finder.hpp"

#include "transport/cm/message.hpp"

namespace weft::edge {
namespace {

using roce::QpNumber;

/// The start of a connection manager's datagram (InfiniBand volume 1, chapter 12). cm::decode() would allocate.
struct [[gnu::may_alias]] ManagerMessage {
  std::uint8_t base_version;
  std::uint8_t management_class;
  std::array<std::uint8_t, 14> transaction;
  Be16 attribute;
  std::array<std::uint8_t, 6> modifier;
  Be32 sender_id;
  Be32 requester_id;  // only a REP has this field
  Be32 queue_key;
  Be32 reply_qp_word;  // the queue pair is the top 24 bits
  std::array<std::uint8_t, 16> between;
  Be32 request_qp_word;

  static constexpr std::uint8_t connection_class = 7;
  static constexpr std::uint16_t request = static_cast<std::uint16_t>(cm::Type::request);
  static constexpr std::uint16_t reply = static_cast<std::uint16_t>(cm::Type::reply);
};

/// What a request and its response have in common.
enum class Clue : std::uint8_t { psn, psn_and_source_port, communication_id };

std::uint64_t tag_of(const Peers& peers, Direction asked, Clue clue, std::uint64_t value) {
  return mix(peers.hash(), value << 8 | static_cast<unsigned>(clue) << 1 | static_cast<unsigned>(asked));
}

Direction opposite(Direction direction) {
  return direction == Direction::from_host ? Direction::to_host : Direction::from_host;
}

QpPair pair_of(Direction direction, QpNumber sender, QpNumber receiver, bool certain = true) {
  return direction == Direction::from_host ? QpPair{sender, receiver, certain} : QpPair{receiver, sender, certain};
}

}  // namespace

std::optional<QpPair> PairFinder::watch(Direction direction, const Peers& peers, const roce::Received& roce,
                                        const Packet& packet) {
  const roce::Headers& headers = roce.headers;
  const roce::Traits& traits = headers.traits();
  if (traits.has(roce::Traits::deth)) {
    if (headers.dest_qp == cm::management_qp) return watch_manager(direction, peers, roce, packet);
    return pair_of(direction, headers.deth.source_qp(), headers.dest_qp);
  }
  if (roce::service_of(headers.opcode) != roce::Service::rc) return std::nullopt;

  // Many programs start every connection at the same PSN. The UDP source port, which is mostly the same both ways,
  // tells those apart.
  const std::uint64_t psn = headers.psn.value();
  const std::uint64_t with_port = psn << 16 | roce.source_port;
  if (!traits.is_response()) {
    ask(tag_of(peers, direction, Clue::psn, psn), headers.dest_qp);
    ask(tag_of(peers, direction, Clue::psn_and_source_port, with_port), headers.dest_qp);
    return std::nullopt;
  }
  if (!traits.has(roce::Traits::first)) return std::nullopt;
  const auto likely = answer(tag_of(peers, opposite(direction), Clue::psn, psn));
  const auto sure = answer(tag_of(peers, opposite(direction), Clue::psn_and_source_port, with_port));
  if (sure) return pair_of(direction, *sure, headers.dest_qp);
  if (likely) return pair_of(direction, *likely, headers.dest_qp, false);
  return std::nullopt;
}

std::optional<QpPair> PairFinder::watch_manager(Direction direction, const Peers& peers, const roce::Received& roce,
                                                const Packet& packet) {
  // The fields may lie in a shared tail.
  std::array<std::uint8_t, 2 * cm::datagram_size> frame;
  if (roce.payload_size != cm::datagram_size || packet.size() > frame.size()) return std::nullopt;
  packet.copy_to(frame.data());
  const std::uint8_t* payload = roce.ip.payload().last(roce::icrc_size + cm::datagram_size).data();
  const auto message = load<ManagerMessage>(frame.data() + (payload - packet.data()));
  if (message.management_class != ManagerMessage::connection_class) return std::nullopt;

  if (message.attribute == ManagerMessage::request) {
    ask(tag_of(peers, direction, Clue::communication_id, message.sender_id), message.request_qp_word >> 8);
  } else if (message.attribute == ManagerMessage::reply) {
    const auto requester = answer(tag_of(peers, opposite(direction), Clue::communication_id, message.requester_id));
    if (requester) return pair_of(direction, message.reply_qp_word >> 8, *requester);
  }
  return std::nullopt;
}

void PairFinder::ask(std::uint64_t tag, QpNumber qp) {
  Request& request = requests_[pick(tag, requests_.size())];
  request = {tag, qp, request.tag == tag && (request.ambiguous || request.qp != qp)};
}

std::optional<QpNumber> PairFinder::answer(std::uint64_t tag) {
  Request& request = requests_[pick(tag, requests_.size())];
  if (request.tag != tag || request.ambiguous) return std::nullopt;
  return std::exchange(request, {}).qp;
}

}  // namespace weft::edge
