#include <nlohmann/json.hpp>

#include "cli/decode/layers.hpp"
#include "net/priority.hpp"

// The IEEE DCBX TLVs of 802.1Q annex D, by which neighbours agree on what is lossless.
namespace weft::decode {
namespace {

constexpr std::uint8_t willing = 0x80;

Json ets_tables(ByteView body) {
  Json tables;
  for (Priority priority = 0; priority < priority_count; ++priority) {
    tables["classes"].push_back(body[1 + priority / 2] >> (priority % 2 == 0 ? 4 : 0) & 0xf);
    tables["percent"].push_back(body[5 + priority]);
    tables["algorithms"].push_back(body[13 + priority]);
  }
  return tables;
}

Json applications(ByteView entries) {
  Json list = Json::array();
  for (; entries.size() >= 3; entries = entries.subspan(3)) {
    list.push_back({{"priority", entries[0] >> 5},
                    {"selector", entries[0] & 7},
                    {"protocol", std::uint16_t{load<Be16>(&entries[1])}}});
  }
  return list;
}

/// False when the TLV is too short for its subtype.
bool add_dcbx(Json& lldp, ByteView value) {
  // 802.1's OUI, then the subtype.
  enum Subtype : std::uint32_t { ets = 0x0080'c209, ets_recommendation, pfc, application };
  constexpr std::size_t ets_size = 21;
  if (value.size() < sizeof(Be32)) return false;
  const ByteView body = value.subspan(sizeof(Be32));
  switch (const std::uint32_t subtype = load<Be32>(value.data())) {
    case ets:
    case ets_recommendation:
      if (body.size() < ets_size) return false;
      lldp[subtype == ets ? "ets" : "ets_recommendation"] = ets_tables(body);
      if (subtype == ets) lldp["ets"]["willing"] = (body[0] & willing) != 0;
      return true;
    case pfc:
      if (body.size() < 2) return false;
      lldp["pfc"] = {{"willing", (body[0] & willing) != 0}, {"capability", body[0] & 0xf}, {"enabled", Json::array()}};
      for (const Priority priority : PrioritySet{body[1]}) lldp["pfc"]["enabled"].push_back(priority);
      return true;
    case application:
      if (body.empty()) return false;
      lldp["applications"] = applications(body.subspan(1));
      return true;
    default: return true;
  }
}

}  // namespace

bool add_lldp(Json& layers, ByteView message) {
  constexpr unsigned end_type = 0;
  constexpr unsigned organisation_type = 127;
  Json& lldp = layers["lldp"] = Json::object();
  while (const auto* start = header_in<Be16>(message)) {
    const unsigned type = *start >> 9;
    const std::size_t size = *start & 0x1ff;
    if (type == end_type) return true;
    message = message.subspan(sizeof(Be16));
    if (size > message.size() || (type == organisation_type && !add_dcbx(lldp, message.first(size)))) return false;
    message = message.subspan(size);
  }
  return message.empty();
}

}  // namespace weft::decode
