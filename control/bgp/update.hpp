#pragma once

#include <map>

#include "control/bgp/message.hpp"

namespace weft::bgp {

/// What two speakers have negotiated, as far as the encoding of UPDATEs depends on it.
struct Dialect {
  bool four_octet_asns = true;
  bool internal = false;
};

struct Update {
  struct Route {
    RouteKey key;
    NlriFields details;
  };

  std::vector<RouteKey> withdrawn;
  std::vector<Route> announced;
  Attributes attributes;  // shared by all the announced routes, apart from each one's NlriFields
  /// Why the UPDATE's announced routes are treated as withdrawn (RFC 7606 §2); empty for a sound one.
  std::string malformation;
};

/// Throws SessionError for the errors that RFC 7606 resets a session for.
Update read_update(ByteView body, Dialect dialect);

/// Packs routes into as few UPDATEs as their order allows. Between two calls of take(), no key may come twice.
class UpdateWriter {
 public:
  explicit UpdateWriter(Dialect dialect) : dialect_{dialect} {}

  /// Returns false, and does nothing, when the attributes leave no room for the route.
  bool announce(const RouteKey& key, const SharedAttributes& attributes);
  void withdraw(const RouteKey& key);
  void end_of_rib(Afi afi);

  /// The size of the messages that are complete.
  std::size_t size() const { return messages_.size(); }
  Octets take();

 private:
  void finish_announcement();
  void finish_withdrawal(Afi afi);
  void write_update(ByteView withdrawn, ByteView attributes, ByteView announced);

  Dialect dialect_;
  Octets messages_;
  SharedAttributes shared_;  // the attributes of the UPDATE that is being filled
  Afi afi_{};
  Octets encoded_;
  Octets routes_;
  std::map<Afi, Octets> withdrawals_;
};

namespace attribute {
inline constexpr std::uint8_t optional = 0x80;
inline constexpr std::uint8_t transitive = 0x40;
inline constexpr std::uint8_t partial = 0x20;
inline constexpr std::uint8_t long_length = 0x10;

enum class Code : std::uint8_t {
  origin = 1,
  as_path,
  next_hop,
  med,
  local_preference,
  atomic_aggregate,
  aggregator,
  communities,
  originator,
  clusters,
  mp_reach = 14,
  mp_unreach,
  extended_communities,
  as4_path,
  as4_aggregator,
  tunnel = 22,
};

/// The optional and transitive bits that an attribute must have, if it is known.
std::optional<std::uint8_t> flags_of(Code code);
void write(Octets& out, std::uint8_t flags, Code code, ByteView value);
}  // namespace attribute

}  // namespace weft::bgp
