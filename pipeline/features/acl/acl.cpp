#include "pipeline/features/acl/acl.hpp"

#include <bit>

namespace weft::acl {
namespace {

/// An address as a number. `Number` is as wide as the address.
template <typename Number>
Number number_of(const std::uint8_t* octets) {
  if constexpr (sizeof(Number) == sizeof(Be32)) {
    return load<Be32>(octets);
  } else {
    return Number{load<Be64>(octets)} << 64 | std::uint64_t{load<Be64>(octets + sizeof(Be64))};
  }
}

/// Indexes the field that `condition` is about. `add(value, rule, intervals)` adds what one listed value accepts.
template <typename Number, typename Value>
FieldIndex<Number> index_by(const std::vector<Rule>& rules, std::vector<Value> Rule::* condition, auto add) {
  std::vector<typename FieldIndex<Number>::Intervals> accepted;
  for (const Rule& rule : rules) {
    auto& intervals = accepted.emplace_back();
    if ((rule.*condition).empty()) intervals.push_back({0, FieldIndex<Number>::highest});
    for (const Value& value : rule.*condition) add(value, rule, intervals);
  }
  return FieldIndex<Number>{std::move(accepted)};
}

template <typename Number>
FieldIndex<Number> index_addresses(const std::vector<Rule>& rules, std::vector<IpPrefix> Rule::* condition) {
  return index_by<Number>(rules, condition, [](const IpPrefix& prefix, const Rule& /*rule*/, auto& intervals) {
    if (prefix.address.octets().size() != sizeof(Number)) return;
    const Number host_bits = prefix.length == 8 * sizeof(Number) ? 0 : FieldIndex<Number>::highest >> prefix.length;
    const auto address = number_of<Number>(prefix.address.octets().data());
    intervals.push_back({address & ~host_bits, address | host_bits});
  });
}

Range range_of(Range range) { return range; }
Range range_of(std::uint32_t value) { return {value, value}; }

template <typename Value>
FieldIndex<std::uint32_t> index_numbers(const std::vector<Rule>& rules, std::vector<Value> Rule::* condition) {
  return index_by<std::uint32_t>(rules, condition, [](Value value, const Rule& rule, auto& intervals) {
    intervals.push_back(range_of(value));
    intervals.push_back(range_of(rule.action == Action::deny ? cut_off : in_first_fragment));
  });
}

}  // namespace

Acl::Acl(std::vector<Rule> rules)
    : rules_{std::move(rules)},
      ipv4_{index_addresses<std::uint32_t>(rules_, &Rule::sources),
            index_addresses<std::uint32_t>(rules_, &Rule::destinations)},
      ipv6_{index_addresses<Ipv6Number>(rules_, &Rule::sources),
            index_addresses<Ipv6Number>(rules_, &Rule::destinations)},
      protocols_{index_numbers(rules_, &Rule::protocols)},
      source_ports_{index_numbers(rules_, &Rule::source_ports)},
      destination_ports_{index_numbers(rules_, &Rule::destination_ports)},
      dscps_{index_numbers(rules_, &Rule::dscps)} {}

[[gnu::flatten]] std::size_t Acl::first_match(const PacketFields& fields) const {
  const IpView ip = fields.ip;
  const auto by_addresses = []<typename Number>(const Addresses<Number>& index, const auto& header) {
    return std::pair{index.sources.rules_accepting(number_of<Number>(header.source.data())),
                     index.destinations.rules_accepting(number_of<Number>(header.destination.data()))};
  };
  const auto [source, destination] = ip.is_ipv4() ? by_addresses(ipv4_, ip.ipv4()) : by_addresses(ipv6_, ip.ipv6());
  const RuleBits* protocol = protocols_.rules_accepting(fields.protocol);
  const RuleBits* source_port = source_ports_.rules_accepting(fields.source_port);
  const RuleBits* destination_port = destination_ports_.rules_accepting(fields.destination_port);
  const RuleBits* dscp = dscps_.rules_accepting(ip.traffic_class().dscp());
  const std::size_t count = rules_.size();
  for (std::size_t word = 0; word * rules_in_a_word < count; ++word) {
    const RuleBits matches =
        source[word] & destination[word] & protocol[word] & source_port[word] & destination_port[word] & dscp[word];
    if (matches != 0) return word * rules_in_a_word + static_cast<std::size_t>(std::countr_zero(matches));
  }
  return count;
}

}  // namespace weft::acl
