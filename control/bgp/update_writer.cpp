#include <algorithm>

#include "control/bgp/nlri.hpp"
#include "control/bgp/update.hpp"

namespace weft::bgp {

std::optional<std::uint8_t> attribute::flags_of(Code code) {
  switch (code) {
    case Code::origin:
    case Code::as_path:
    case Code::next_hop:
    case Code::local_preference:
    case Code::atomic_aggregate: return transitive;
    case Code::med:
    case Code::originator:
    case Code::clusters:
    case Code::mp_reach:
    case Code::mp_unreach: return optional;
    case Code::aggregator:
    case Code::communities:
    case Code::extended_communities:
    case Code::as4_path:
    case Code::as4_aggregator:
    case Code::tunnel: return optional | transitive;
  }
  return {};
}

void attribute::write(Octets& out, std::uint8_t flags, Code code, ByteView value) {
  const bool is_long = value.size() > 0xff;
  ByteWriter fields{out};
  fields.u8((flags & (optional | transitive | partial)) | (is_long ? long_length : 0))
      .u8(static_cast<std::uint8_t>(code));
  if (is_long) {
    fields.u16(value.size());
  } else {
    fields.u8(value.size());
  }
  fields.bytes(value);
}

namespace {

using attribute::Code;

/// What is left of a message after its header, two lengths, and the most that MP_REACH has before its routes.
constexpr std::size_t room = max_message_size - header_size - 4 - (4 + 5 + 2 * sizeof(Ipv6Octets));
constexpr std::size_t max_route_size = 60;

void add(Octets& out, Code code, auto write_value) {
  Octets value;
  ByteWriter fields{value};
  write_value(fields);
  attribute::write(out, *attribute::flags_of(code), code, value);
}

void write_asn(ByteWriter& value, Asn asn, bool four_octet_asns) {
  if (four_octet_asns) {
    value.u32(asn);
  } else {
    value.u16(asn <= 0xffff ? asn : as_trans);
  }
}

void add_as_path(Octets& out, Code code, const AsPath& path, bool four_octet_asns) {
  add(out, code, [&](ByteWriter& value) {
    for (const AsSegment& segment : path) {
      value.u8(segment.is_set ? 1 : 2).u8(segment.numbers.size());
      for (const Asn asn : segment.numbers) write_asn(value, asn, four_octet_asns);
    }
  });
}

/// Whether a route goes in the UPDATE's own NLRI list, which every speaker reads: an IPv4 route by an IPv4 next hop.
bool is_plain(Afi afi, const NlriFields& details) { return afi == Afi::ipv4 && details.next_hop.is_ipv4(); }

Octets encode(const Attributes& given, Afi afi, bool four_octet_asns) {
  Octets out;
  const auto add_number = [&](Code code, std::optional<std::uint32_t> number) {
    if (number) add(out, code, [&](ByteWriter& value) { value.u32(*number); });
  };
  const auto add_list = [&](Code code, const auto& items, auto write_item) {
    if (items.empty()) return;
    add(out, code, [&](ByteWriter& value) {
      for (const auto& item : items) write_item(value, item);
    });
  };
  add(out, Code::origin, [&](ByteWriter& value) { value.u8(given.origin); });
  add_as_path(out, Code::as_path, given.as_path, four_octet_asns);
  if (is_plain(afi, given.details)) add_number(Code::next_hop, router_id_of(given.details.next_hop));
  add_number(Code::med, given.med);
  add_number(Code::local_preference, given.local_preference);
  if (given.atomic_aggregate) add(out, Code::atomic_aggregate, [](ByteWriter& /*value*/) {});
  if (given.aggregator) {
    add(out, Code::aggregator, [&](ByteWriter& value) {
      write_asn(value, given.aggregator->first, four_octet_asns);
      value.u32(given.aggregator->second);
    });
  }
  add_list(Code::communities, given.communities, [](ByteWriter& value, std::uint32_t item) { value.u32(item); });
  add_number(Code::originator, given.originator);
  add_list(Code::clusters, given.clusters, [](ByteWriter& value, RouterId item) { value.u32(item); });
  add_list(Code::extended_communities, given.extended, [](ByteWriter& value, auto item) { value.u64(item.bits); });
  const auto has_long = [](const AsSegment& segment) { return std::ranges::max(segment.numbers) > 0xffff; };
  if (!four_octet_asns && std::ranges::any_of(given.as_path, has_long)) {
    add_as_path(out, Code::as4_path, given.as_path, true);
  }
  if (const auto& by = given.aggregator; !four_octet_asns && by && by->first > 0xffff)
    add(out, Code::as4_aggregator, [&](ByteWriter& value) { value.u32(by->first).u32(by->second); });
  if (const auto& tunnel = given.tunnel) {
    add(out, Code::tunnel,
        [&](ByteWriter& value) { value.u8(tunnel->flags).u8(tunnel->type).u24(tunnel->label).bytes(tunnel->id); });
  }
  ByteWriter{out}.bytes(given.unknown);
  return out;
}

}  // namespace

bool UpdateWriter::announce(const RouteKey& key, const SharedAttributes& attributes) {
  if (attributes != shared_ || key.afi() != afi_) {
    finish_announcement();
    shared_ = attributes;
    afi_ = key.afi();
    encoded_ = encode(*attributes, afi_, dialect_.four_octet_asns);
  }
  if (encoded_.size() + max_route_size > room) return false;
  if (encoded_.size() + routes_.size() + max_route_size > room) finish_announcement();
  write_route(routes_, key, attributes->details);
  return true;
}

void UpdateWriter::finish_announcement() {
  if (routes_.empty()) return;
  const Octets routes = std::exchange(routes_, {});
  const NlriFields& details = shared_->details;
  if (is_plain(afi_, details)) return write_update({}, encoded_, routes);
  // RFC 7606 §5.1 puts the routes first.
  Octets attributes;
  add(attributes, Code::mp_reach, [&](ByteWriter& value) {
    const ByteView second = details.link_local.is_unspecified() ? ByteView{} : details.link_local.octets();
    value.u16(afi_number(afi_)).u8(safi_number(afi_)).u8(details.next_hop.octets().size() + second.size());
    value.bytes(details.next_hop.octets()).bytes(second).u8(0).bytes(routes);
  });
  ByteWriter{attributes}.bytes(encoded_);
  write_update({}, attributes, {});
}

void UpdateWriter::withdraw(const RouteKey& key) {
  Octets& routes = withdrawals_[key.afi()];
  write_route(routes, key, {});
  if (routes.size() + max_route_size > room) finish_withdrawal(key.afi());
}

void UpdateWriter::finish_withdrawal(Afi afi) {
  const Octets routes = std::exchange(withdrawals_[afi], {});
  if (afi == Afi::ipv4) return write_update(routes, {}, {});
  Octets attributes;
  add(attributes, Code::mp_unreach,
      [&](ByteWriter& value) { value.u16(afi_number(afi)).u8(safi_number(afi)).bytes(routes); });
  write_update({}, attributes, {});
}

/// An End-of-RIB marker is a withdrawal of nothing (RFC 4724 §2).
void UpdateWriter::end_of_rib(Afi afi) {
  finish_announcement();
  if (!withdrawals_[afi].empty()) finish_withdrawal(afi);
  finish_withdrawal(afi);
}

void UpdateWriter::write_update(ByteView withdrawn, ByteView attributes, ByteView announced) {
  Octets body;
  ByteWriter{body}.u16(withdrawn.size()).bytes(withdrawn).u16(attributes.size()).bytes(attributes).bytes(announced);
  write_message(messages_, MessageType::update, body);
}

Octets UpdateWriter::take() {
  finish_announcement();
  for (const auto& [afi, routes] : withdrawals_) {
    if (!routes.empty()) finish_withdrawal(afi);
  }
  return std::exchange(messages_, {});
}

}  // namespace weft::bgp
