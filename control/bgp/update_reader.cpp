#include <algorithm>
#include <bitset>

#include "control/bgp/nlri.hpp"
#include "control/bgp/update.hpp"

namespace weft::bgp {
namespace {

using attribute::Code;

AsPath read_as_path(ByteReader value, bool four_octet_asns) {
  AsPath path;
  while (!value.empty()) {
    const std::uint8_t type = value.u8();
    const std::uint8_t count = value.u8();
    if ((type != 1 && type != 2) || count == 0) throw Malformed{};
    AsSegment& segment = path.emplace_back(AsSegment{type == 1, {}});
    while (segment.numbers.size() < count) segment.numbers.push_back(four_octet_asns ? value.u32() : value.u16());
    if (std::ranges::count(segment.numbers, 0) > 0) throw Malformed{};  // RFC 7607
  }
  return path;
}

/// RFC 6793 §4.2.3: the long path stands for the end of the short one.
AsPath merged(const AsPath& path, const AsPath& as4_path) {
  if (length_of(path) < length_of(as4_path)) return path;
  AsPath result;
  std::size_t wanted = length_of(path) - length_of(as4_path);
  for (auto segment = path.begin(); wanted > 0; ++segment) {
    AsSegment& kept = result.emplace_back(*segment);
    if (!kept.is_set) kept.numbers.resize(std::min(wanted, kept.numbers.size()));
    wanted -= kept.is_set ? 1 : kept.numbers.size();
  }
  result.insert(result.end(), as4_path.begin(), as4_path.end());
  return result;
}

class UpdateReader {
 public:
  explicit UpdateReader(Dialect dialect) : dialect_{dialect} {}

  Update read(ByteView body) && {
    const auto [withdrawn, attributes, announced] = split(body);
    read_attributes(ByteReader{attributes});
    try {
      read_withdrawn(ByteReader{withdrawn}, Afi::ipv4);
      read_announced(ByteReader{announced}, Afi::ipv4, {.next_hop = next_hop_});
    } catch (const Malformed&) {
      throw SessionError{Error::bad_network};
    }
    restore_four_octet_asns();
    const bool announces = !announced.empty() || has(Code::mp_reach);
    if (!update_.announced.empty() && !(has(Code::origin) && has(Code::as_path)))
      mark_malformed("it has no ORIGIN or AS_PATH");
    if (update_.malformation.empty()) return std::move(update_);
    // §5.2: with no routes to be seen, there is no telling that they were all found.
    if (!announces) throw SessionError{Error::bad_attribute_list, update_.malformation};
    for (const Update::Route& route : std::exchange(update_.announced, {})) update_.withdrawn.push_back(route.key);
    return std::move(update_);
  }

 private:
  static std::array<ByteView, 3> split(ByteView body) try {
    ByteReader fields{body};
    return {fields.take(fields.u16()), fields.take(fields.u16()), fields.take_rest()};
  } catch (const Malformed&) {
    throw SessionError{Error::bad_attribute_list, "its lists overrun it"};
  }

  /// RFC 6793 §4.2.3. A short aggregator beside a long one has aggregated since, so the long attributes are stale.
  void restore_four_octet_asns() {
    Attributes& attributes = update_.attributes;
    if (attributes.aggregator && as4_aggregator_) {
      if (attributes.aggregator->first != as_trans) return;
      attributes.aggregator = as4_aggregator_;
    }
    if (as4_path_) attributes.as_path = merged(attributes.as_path, *as4_path_);
  }

  bool has(Code code) const { return seen_[static_cast<std::size_t>(code)]; }
  void mark_malformed(const std::string& cause) {
    if (update_.malformation.empty()) update_.malformation = cause;
  }

  void read_attributes(ByteReader list) try {
    while (!list.empty()) {
      const std::uint8_t flags = list.u8();
      const auto code = static_cast<Code>(list.u8());
      const bool holds_routes = code == Code::mp_reach || code == Code::mp_unreach;
      std::optional<ByteView> value;
      try {
        value = list.take((flags & attribute::long_length) != 0 ? list.u16() : list.u8());
      } catch (const Malformed&) {
        if (!holds_routes) throw;
      }
      if (holds_routes && (has(code) || !value))
        throw SessionError{Error::bad_attribute_list, "its routes are in doubt"};
      if (holds_routes) {
        read_routes(flags, code, *value);
      } else if (!has(code)) {
        read_other(flags, code, *value);
      }
      seen_.set(static_cast<std::size_t>(code));
    }
  } catch (const Malformed&) {
    mark_malformed("its last attribute is cut short");
  }

  void read_routes(std::uint8_t flags, Code code, ByteView bytes) try {
    if ((flags & (attribute::optional | attribute::transitive)) != attribute::optional) {
      throw SessionError{Error::bad_attribute_flags, {}, whole(flags, code, bytes)};
    }
    ByteReader value{bytes};
    const std::uint16_t number = value.u16();
    const std::optional<Afi> afi = afi_of(number, value.u8());
    if (!afi) return;
    if (code == Code::mp_unreach) return read_withdrawn(value, *afi);
    ByteReader hops{value.take(value.u8())};
    if (*afi == Afi::ipv6 && hops.size() < sizeof(Ipv6Octets)) throw Malformed{};
    NlriFields details{.next_hop = hops.address(std::min(hops.size(), sizeof(Ipv6Octets)))};
    if (!hops.empty()) details.link_local = hops.address(sizeof(Ipv6Octets));
    hops.expect_end();
    value.u8();  // reserved
    read_announced(value, *afi, details);
  } catch (const Malformed&) {
    throw SessionError{Error::bad_optional_attribute, "a route or its next hop does not parse",
                       whole(flags, code, bytes)};
  }

  void read_withdrawn(ByteReader list, Afi afi) {
    for (NlriFields ignored; !list.empty();) {
      if (const auto key = read_route(list, afi, ignored)) update_.withdrawn.push_back(*key);
    }
  }

  void read_announced(ByteReader list, Afi afi, const NlriFields& next_hops) {
    const bool has_next_hop = next_hops.next_hop.is_host() || (afi != Afi::evpn && next_hops.link_local.is_host());
    if (!list.empty() && !has_next_hop) mark_malformed("its next hop is missing, or no host's address");
    while (!list.empty()) {
      NlriFields details = next_hops;
      if (const auto key = read_route(list, afi, details)) update_.announced.push_back({*key, details});
    }
  }

  void read_other(std::uint8_t flags, Code code, ByteView value) {
    const std::optional<std::uint8_t> proper = attribute::flags_of(code);
    if (!proper) {
      if ((flags & attribute::optional) == 0)
        throw SessionError{Error::unknown_well_known, {}, whole(flags, code, value)};
      if ((flags & attribute::transitive) != 0) {
        attribute::write(update_.attributes.unknown, flags | attribute::partial, code, value);
      }
      return;
    }
    const bool is_internal = code == Code::local_preference || code == Code::originator || code == Code::clusters;
    if (is_internal && !dialect_.internal) return;
    const std::string name = "attribute " + std::to_string(static_cast<int>(code));
    if ((flags & (attribute::optional | attribute::transitive)) != *proper)
      return mark_malformed(name + " has wrong flags");
    try {
      read_known(code, ByteReader{value});
    } catch (const Malformed&) {
      const bool dispensable = code == Code::atomic_aggregate || code == Code::aggregator || code == Code::as4_path ||
                               code == Code::as4_aggregator;
      if (!dispensable) mark_malformed(name + " is malformed");
    }
  }

  void read_known(Code code, ByteReader value) {
    Attributes& into = update_.attributes;
    const auto sized = [&](std::size_t size) -> ByteReader& {
      return value.size() == size ? value : throw Malformed{};
    };
    const auto list = [&](auto& items, auto take) {
      do items.push_back({(value.*take)()});
      while (!value.empty());
    };
    switch (code) {
      case Code::origin:
        into.origin = sized(1).u8();
        if (into.origin > 2) throw Malformed{};
        return;
      case Code::as_path: into.as_path = read_as_path(value, dialect_.four_octet_asns); return;
      case Code::next_hop: next_hop_ = sized(4).address(4); return;
      case Code::med: into.med = sized(4).u32(); return;
      case Code::local_preference: into.local_preference = sized(4).u32(); return;
      case Code::atomic_aggregate: into.atomic_aggregate = sized(0).empty(); return;
      case Code::aggregator: {
        const Asn asn = dialect_.four_octet_asns ? sized(8).u32() : sized(6).u16();
        into.aggregator = {asn, value.u32()};
        return;
      }
      case Code::communities: return list(into.communities, &ByteReader::u32);
      case Code::originator: into.originator = sized(4).u32(); return;
      case Code::clusters: return list(into.clusters, &ByteReader::u32);
      case Code::extended_communities: return list(into.extended, &ByteReader::u64);
      case Code::as4_path:
        if (!dialect_.four_octet_asns) as4_path_ = read_as_path(value, true);
        return;
      case Code::tunnel: into.tunnel = read_tunnel(value); return;
      case Code::as4_aggregator:
        if (!dialect_.four_octet_asns) as4_aggregator_ = {sized(8).u32(), value.u32()};
        return;
      case Code::mp_reach:
      case Code::mp_unreach: return;
    }
  }

  static PmsiTunnel read_tunnel(ByteReader value) {
    PmsiTunnel tunnel{value.u8(), value.u8(), value.u24()};
    if (tunnel.type == PmsiTunnel::ingress_replication) ByteReader{value}.address(value.size());
    ByteWriter{tunnel.id}.bytes(value.take_rest());
    return tunnel;
  }

  /// A whole attribute, as a NOTIFICATION quotes it.
  static Octets whole(std::uint8_t flags, Code code, ByteView value) {
    Octets bytes;
    attribute::write(bytes, flags, code, value);
    return bytes;
  }

  Dialect dialect_;
  Update update_;
  std::bitset<256> seen_;
  IpAddress next_hop_;
  std::optional<AsPath> as4_path_;
  decltype(Attributes::aggregator) as4_aggregator_;
};

}  // namespace

Update read_update(ByteView body, Dialect dialect) { return UpdateReader{dialect}.read(body); }

}  // namespace weft::bgp
