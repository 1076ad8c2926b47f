#include "control/lldp/message.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/json.hpp"
#include "net/byte_fields.hpp"
#include "net/ethernet.hpp"

namespace weft::lldp {
namespace {

enum Type : unsigned { end, chassis_id, port_id, time_to_live, port_description, system_name, organisation = 127 };
/// An OUI, 802.1's or 802.3's, and then a subtype.
enum Subtype : std::uint32_t { ets = 0x0080'c209, ets_recommendation, pfc, application, frame_size = 0x0012'0f04 };

constexpr unsigned type_shift = 9;
constexpr std::uint8_t willing = 0x80;
constexpr std::uint8_t chassis_is_mac = 4;
constexpr std::uint8_t port_is_mac = 3;
constexpr std::uint8_t port_is_name = 5;
constexpr std::size_t ets_size = 21;

std::string printable(ByteView bytes) {
  std::string text{bytes.begin(), bytes.end()};
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text;
}

std::string read_id(ByteView value, std::uint8_t mac_subtype) {
  if (value.empty()) return {};
  const bool is_mac = value[0] == mac_subtype && value.size() == 1 + sizeof(MacAddress);
  return is_mac ? to_text(load<MacAddress>(&value[1])) : printable(value.subspan(1));
}

Ets read_ets(ByteView body) {
  Ets tables{.willing = (body[0] & willing) != 0};
  for (const Priority priority : PrioritySet::all()) {
    tables.classes[priority] = body[1 + priority / 2] >> (priority % 2 == 0 ? 4 : 0) & 0xf;
    tables.percent[priority] = body[5 + priority];
    tables.algorithms[priority] = body[13 + priority];
  }
  return tables;
}

bool read_organisation(ByteView value, Message& message) {
  if (value.size() < sizeof(Be32)) return false;
  ByteView body = value.subspan(sizeof(Be32));
  switch (const std::uint32_t subtype = load<Be32>(value.data())) {
    case ets:
    case ets_recommendation:
      if (body.size() < ets_size) return false;
      (subtype == ets ? message.ets : message.ets_recommendation) = read_ets(body);
      return true;
    case pfc:
      if (body.size() < 2) return false;
      message.pfc = {(body[0] & willing) != 0, static_cast<std::uint8_t>(body[0] & 0xf), PrioritySet{body[1]}};
      return true;
    case application:
      if (body.empty()) return false;
      message.applications.emplace();
      for (body = body.subspan(1); body.size() >= 3; body = body.subspan(3)) {
        message.applications->push_back(
            {static_cast<Priority>(body[0] >> 5), static_cast<std::uint8_t>(body[0] & 7), load<Be16>(&body[1])});
      }
      return true;
    case frame_size:
      if (body.size() >= sizeof(Be16)) message.max_frame_size = load<Be16>(body.data());
      return true;
    default: return true;
  }
}

/// `fill(ByteWriter)` writes the value.
void write_tlv(Octets& frame, unsigned type, auto fill) {
  const std::size_t start = frame.size();
  ByteWriter{frame}.u16(0);
  fill(ByteWriter{frame});
  store(&frame[start], Be16{static_cast<std::uint16_t>(type << type_shift | (frame.size() - start - sizeof(Be16)))});
}

void write_ets(Octets& frame, Subtype subtype, const Ets& tables) {
  write_tlv(frame, organisation, [&](ByteWriter out) {
    out.u32(subtype).u8(tables.willing ? willing : 0);  // no limit on classes stands for eight
    for (Priority priority = 0; priority < priority_count; priority += 2)
      out.u8(tables.classes[priority] << 4 | tables.classes[priority + 1]);
    out.bytes(tables.percent).bytes(tables.algorithms);
  });
}

void write_dcbx(Octets& frame, const Message& message) {
  if (message.ets) write_ets(frame, ets, *message.ets);
  if (message.ets_recommendation) write_ets(frame, ets_recommendation, *message.ets_recommendation);
  if (const std::optional<Pfc>& own = message.pfc) {
    write_tlv(frame, organisation, [&](ByteWriter out) {
      out.u32(pfc).u8((own->willing ? willing : 0) | own->capability).u8(own->enabled.bits());
    });
  }
  if (!message.applications) return;
  write_tlv(frame, organisation, [&](ByteWriter out) {
    out.u32(application).u8(0);
    for (const Application& entry : *message.applications)
      out.u8(entry.priority << 5 | entry.selector).u16(entry.protocol);
  });
}

ByteView bytes_in(const std::string& text) { return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()}; }

Json describe_ets(const Ets& tables) {
  return {{"classes", tables.classes}, {"percent", tables.percent}, {"algorithms", tables.algorithms}};
}

}  // namespace

bool read(ByteView bytes, Message& message) {
  while (const auto* start = header_in<Be16>(bytes)) {
    const unsigned type = *start >> type_shift;
    const std::size_t size = *start & 0x1ff;
    if (type == end) return true;
    bytes = bytes.subspan(sizeof(Be16));
    if (size > bytes.size()) return false;
    const ByteView value = bytes.first(size);
    bytes = bytes.subspan(size);
    if (type == chassis_id) message.chassis = read_id(value, chassis_is_mac);
    if (type == port_id) message.port = read_id(value, port_is_mac);
    if (type == time_to_live && size >= sizeof(Be16)) message.seconds_to_live = load<Be16>(value.data());
    if (type == port_description) message.port_description = printable(value);
    if (type == system_name) message.name = printable(value);
    if (type == organisation && !read_organisation(value, message)) return false;
  }
  return bytes.empty();
}

std::vector<std::uint8_t> frame_of(const Message& message, MacAddress source) {
  Octets frame(ethernet_size);
  store(frame.data(), EthernetHeader{nearest_bridge, source, ether_type::lldp});
  write_tlv(frame, chassis_id,
            [&](ByteWriter out) { out.u8(chassis_is_mac).bytes(MacAddress::parse(message.chassis).octets); });
  write_tlv(frame, port_id, [&](ByteWriter out) { out.u8(port_is_name).bytes(bytes_in(message.port)); });
  write_tlv(frame, time_to_live, [&](ByteWriter out) { out.u16(*message.seconds_to_live); });
  if (!message.name.empty()) write_tlv(frame, system_name, [&](ByteWriter out) { out.bytes(bytes_in(message.name)); });
  if (message.max_frame_size)
    write_tlv(frame, organisation, [&](ByteWriter out) { out.u32(frame_size).u16(*message.max_frame_size); });
  write_dcbx(frame, message);
  ByteWriter{frame}.u16(end);
  return frame;
}

Json describe_dcbx(const Message& message) {
  Json dcbx = Json::object();
  if (message.ets) (dcbx["ets"] = describe_ets(*message.ets))["willing"] = message.ets->willing;
  if (message.ets_recommendation) dcbx["ets_recommendation"] = describe_ets(*message.ets_recommendation);
  if (const std::optional<Pfc>& theirs = message.pfc) {
    dcbx["pfc"] = {{"willing", theirs->willing}, {"capability", theirs->capability}, {"enabled", Json::array()}};
    for (const Priority priority : theirs->enabled) dcbx["pfc"]["enabled"].push_back(priority);
  }
  if (!message.applications) return dcbx;
  Json& list = dcbx["applications"] = Json::array();
  for (const Application& entry : *message.applications)
    list.push_back({{"priority", entry.priority}, {"selector", entry.selector}, {"protocol", entry.protocol}});
  return dcbx;
}

}  // namespace weft::lldp
