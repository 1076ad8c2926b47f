#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_map.hpp>

#include "control/bgp/best_path.hpp"

namespace weft::bgp {

/// One entry of the RIB: every path to a destination, and whether it is advertised or queued to each peer.
class Destination {
 public:
  enum class Mark : std::uint8_t { advertised = 1, queued = 2 };

  const Path* best() const { return !paths.empty() && paths.front().usable ? &paths.front() : nullptr; }
  /// A copy of the best path, with null attributes if there is none.
  Path best_or_none() const { return best() != nullptr ? *best() : Path{}; }
  bool has(PeerId peer, Mark mark) const {
    return peer / 4U < marks_.size() && (marks_[peer / 4] & bit_of(peer, mark)) != 0;
  }
  void set(PeerId peer, Mark mark, bool value) {
    if (has(peer, mark) == value) return;
    if (peer / 4U >= marks_.size()) marks_.resize(peer / 4 + 1);
    marks_[peer / 4] ^= bit_of(peer, mark);
  }
  bool is_unused() const { return paths.empty() && std::ranges::count(marks_, 0) == std::ssize(marks_); }

  boost::container::small_vector<Path, 1> paths;  // the best is first

 private:
  static unsigned bit_of(PeerId peer, Mark mark) { return static_cast<unsigned>(mark) << (peer % 4 * 2); }

  boost::container::small_vector<std::uint8_t, 8> marks_;
};

struct RouteKeyHash {
  std::size_t operator()(const RouteKey& key) const noexcept { return key.hash(); }
};
/// A route's address holds until it is erased, so queues may point to it.
using RouteTable = boost::unordered_map<RouteKey, Destination, RouteKeyHash>;
using RouteEntry = RouteTable::value_type;

/// BGP's RIB: the Adj-RIBs-In and the Loc-RIB of RFC 4271 §3.2, held together by destination.
struct RouteTables {
  RouteTable unicast;
  RouteTable evpn;

  RouteTable& of(Afi afi) { return afi == Afi::evpn ? evpn : unicast; }
  void erase_if_unused(const RouteEntry& entry) {
    // The key is copied, since erasing frees the entry that holds it.
    if (entry.second.is_unused()) of(entry.first.afi()).erase(RouteKey{entry.first});
  }
};

}  // namespace weft::bgp
