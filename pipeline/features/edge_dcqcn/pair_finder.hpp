#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "packet/packet.hpp"
#include "pipeline/features/edge_dcqcn/flow_key.hpp"
#include "transport/roce/frame.hpp"

namespace weft::edge {

enum class Direction : std::uint8_t { from_host, to_host };

/// The two ends of a connection.
struct QpPair {
  roce::QpNumber local = 0;
  roce::QpNumber remote = 0;
  bool certain = true;  // false when a PSN is the only evidence
};

/// Finds out which queue pairs are connected, by matching responses with the requests that passed the other way: an
/// acknowledgement with a request, by PSN, and the connection manager's REP with its REQ. A datagram names both ends.
class PairFinder {
 public:
  /// False for most of a message's packets, which neither ask for an acknowledgement nor give one.
  static bool may_tell(const roce::Bth& bth) {
    const roce::Traits& traits = roce::traits_of(bth.opcode);
    return bth.asks_for_ack() || traits.has(roce::Traits::deth) || traits.is_response() ||
           traits.kind == roce::Kind::read_request || traits.kind == roce::Kind::atomic;
  }

  /// Takes a packet that may_tell().
  std::optional<QpPair> watch(Direction direction, const Peers& peers, const roce::Received& roce,
                              const Packet& packet);

 private:
  /// A newer request takes the place of an older one. A connection keeps asking, so that only delays its pairing.
  struct Request {
    std::uint64_t tag = 0;
    roce::QpNumber qp = 0;
    bool ambiguous = false;  // two queue pairs sent requests with this clue
  };

  std::optional<QpPair> watch_manager(Direction direction, const Peers& peers, const roce::Received& roce,
                                      const Packet& packet);
  void ask(std::uint64_t tag, roce::QpNumber qp);
  std::optional<roce::QpNumber> answer(std::uint64_t tag);

  std::array<Request, 1024> requests_;
};

}  // namespace weft::edge
