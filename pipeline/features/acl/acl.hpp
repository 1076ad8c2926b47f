#pragma once

#include "pipeline/features/acl/field_index.hpp"
#include "pipeline/features/acl/packet_fields.hpp"

namespace weft::acl {

/// An ordered list of rules, indexed for search. Nothing changes it, so ports and shards share one.
class Acl {
 public:
  explicit Acl(std::vector<Rule> rules);

  const std::vector<Rule>& rules() const { return rules_; }

  /// The position of the first rule that matches an IP packet, or rules().size() if none does.
  std::size_t first_match(const PacketFields& fields) const;

 private:
  __extension__ using Ipv6Number = unsigned __int128;

  template <typename Number>
  struct Addresses {
    FieldIndex<Number> sources;
    FieldIndex<Number> destinations;
  };

  std::vector<Rule> rules_;
  Addresses<std::uint32_t> ipv4_;
  Addresses<Ipv6Number> ipv6_;
  FieldIndex<std::uint32_t> protocols_;
  FieldIndex<std::uint32_t> source_ports_;
  FieldIndex<std::uint32_t> destination_ports_;
  FieldIndex<std::uint32_t> dscps_;
};

}  // namespace weft::acl
