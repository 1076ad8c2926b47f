#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "cli/render/decode/layers.hpp"
#include "config/json.hpp"

namespace weft::decode {
namespace {

/// Whether verbs programs print this field in hexadecimal.
bool reads_best_in_hex(std::string_view key) {
  constexpr std::array keys{"address",   "rkey",       "qkey",      "pkey",      "dest_qp", "src_qp",
                            "qp",        "local_id",   "remote_id", "remote_qp", "flags",   "invalidate_rkey",
                            "immediate", "sack_bitmap"};
  return std::ranges::find(keys, key) != keys.end();
}

std::uint64_t number(const Json& layer, const char* key) { return layer.at(key).get<std::uint64_t>(); }
const std::string& word(const Json& layer, const char* key) { return layer.at(key).get_ref<const std::string&>(); }

/// " key value" for a scalar or a list, and " key" alone for a flag that is set.
std::string field(const std::string& key, const Json& value) {
  if (value.is_boolean()) return value == true ? " " + key : "";
  if (value.is_string()) return fmt::format(" {}", value.get<std::string>());
  if (reads_best_in_hex(key)) return fmt::format(" {} {:#x}", key, value.get<std::uint64_t>());
  std::string text = json_text(value);
  std::erase(text, '"');
  return " " + key + " " + text;
}

std::string fields(const Json& layer) {
  std::string text;
  for (const auto& [key, value] : layer.items()) text += field(key, value);
  return text;
}

/// Who sent the frame to whom, at the highest layer that says so.
std::string endpoints(const Json& layers) {
  if (!layers.contains("eth")) return "";
  const bool routed = layers.contains("ip");
  const Json& layer = layers.at(routed ? "ip" : "eth");
  std::string text = " " + word(layer, "src") + " > " + word(layer, "dst");
  for (const Json& tag : layers.value("vlans", Json::array())) {
    text += fmt::format(" vlan {} pcp {}", number(tag, "id"), number(tag, "pcp"));
  }
  if (!routed) return text;
  constexpr std::array ecn_names{"", " ECT(1)", " ECT(0)", " CE"};
  return text + fmt::format(" dscp {}{}", number(layer, "dscp"), ecn_names.at(number(layer, "ecn")));
}

std::string roce_text(const Json& roce) {
  std::string text =
      fmt::format(" {} qp {:#x} psn {}", word(roce, "name"), number(roce, "dest_qp"), number(roce, "psn"));
  if (number(roce, "pkey") != 0xffff) text += field("pkey", roce.at("pkey"));
  for (const char* key : {"solicited", "ack_request", "deth", "reth", "atomic"}) {
    if (roce.contains(key)) text += roce.at(key).is_object() ? fields(roce.at(key)) : field(key, roce.at(key));
  }
  if (roce.contains("aeth")) {
    Json aeth = roce.at("aeth");
    if (word(aeth, "meaning") != "reserved") aeth.erase("syndrome");
    text += fields(aeth);
  }
  for (const char* key : {"original", "immediate", "invalidate_rkey"}) {
    if (roce.contains(key)) text += field(key, roce.at(key));
  }
  for (const Json& hop : roce.value("hops", Json::array())) text += " |" + fields(hop);
  if (const unsigned size = roce.value("payload_bytes", 0U); size > 0) text += fmt::format(" payload {}", size);
  return text;
}

std::string ses_text(const Json& ses) {
  std::string text = " " + word(ses, "name");
  if (ses.contains("meaning")) text += " " + word(ses, "meaning");
  if (ses.contains("message_id")) text += fmt::format(" message {}", number(ses, "message_id"));
  if (ses.contains("message_offset")) text += fmt::format(" offset {}", number(ses, "message_offset"));
  if (ses.contains("request_length")) text += fmt::format(" length {}", number(ses, "request_length"));
  return text;
}

std::string uet_text(const Json& uet) {
  std::string text =
      fmt::format(" UET {}{} ev {}", word(uet, "name"), field("trimmed", uet.at("trimmed")), number(uet, "entropy"));
  for (const char* key : {"spdcid", "dpdcid", "psn", "pkt_id", "cack_psn", "meaning", "credit", "credit_target"}) {
    if (uet.contains(key)) text += field(key, uet.at(key));
  }
  for (const char* flag : {"syn", "retx", "ar", "m"}) text += field(flag, uet.value(flag, 0) == 1);
  for (const char* key : {"sack_bitmap", "rcv_cwnd_pend"}) {
    if (uet.value(key, std::uint64_t{0}) != 0) text += field(key, uet.at(key));
  }
  return text;
}

/// The outer layers of a frame that the edge transport carries.
const Json* tunnel_layers(const Json& layers) {
  if (!layers.contains("outer") || layers.contains("vxlan")) return nullptr;
  return layers.at("outer").contains("uet") ? &layers.at("outer") : &layers;
}

std::string pfc_text(const Json& pfc) {
  std::string text = " PFC";
  for (const Json& enabled : pfc.at("enabled")) {
    const auto priority = enabled.get<std::size_t>();
    const auto quanta = pfc.at("quanta").at(priority).get<unsigned>();
    text +=
        quanta == 0 ? fmt::format(" resume {}", priority) : fmt::format(" pause {} for {} quanta", priority, quanta);
  }
  return text;
}

std::string arp_text(const Json& arp) {
  if (number(arp, "operation") == 1) return " ARP who has " + word(arp, "target") + ", tell " + word(arp, "sender");
  if (number(arp, "operation") == 2) return " ARP " + word(arp, "sender") + " is at " + word(arp, "sender_mac");
  return " ARP" + field("operation", arp.at("operation"));
}

std::string contents(const Json& layers) {
  if (layers.contains("cm")) return roce_text(layers.at("roce")) + " CM" + fields(layers.at("cm"));
  if (layers.contains("roce")) return roce_text(layers.at("roce"));
  if (layers.contains("uet") && tunnel_layers(layers) != &layers) {
    const unsigned size = layers.at("uet").value("payload_bytes", 0U);
    return uet_text(layers.at("uet")) + (layers.contains("ses") ? ses_text(layers.at("ses")) : "") +
           (size > 0 ? fmt::format(" payload {}", size) : "");
  }
  if (layers.contains("pfc")) return pfc_text(layers.at("pfc"));
  if (layers.contains("arp")) return arp_text(layers.at("arp"));
  constexpr std::array<std::pair<const char*, const char*>, 7> titles{{{"credit", " credit"},
                                                                       {"reduction", " reduction"},
                                                                       {"pause", " link pause"},
                                                                       {"lldp", " LLDP"},
                                                                       {"udp", " UDP"},
                                                                       {"tcp", " TCP"},
                                                                       {"icmp", " ICMP"}}};
  for (const auto& [key, title] : titles) {
    if (layers.contains(key)) return title + fields(layers.at(key));
  }
  if (layers.contains("ip")) {
    const Json& ip = layers.at("ip");
    const std::string protocol = field("protocol", ip.at("protocol"));
    return ip.contains("fragment_offset") ? protocol + field("fragment_offset", ip.at("fragment_offset")) : protocol;
  }
  return layers.contains("eth") ? fmt::format(" type {:#06x}", number(layers.at("eth"), "type")) : "";
}

}  // namespace

std::string to_line(const Json& layers) {
  std::string line = fmt::format("{:>5} {:>12.3f}us {:>5}B", number(layers, "frame"),
                                 layers.at("elapsed_us").get<double>(), number(layers, "length"));
  if (layers.contains("vxlan")) {
    line += fmt::format("{} VXLAN {} |", endpoints(layers.at("outer")), number(layers.at("vxlan"), "vni"));
  }
  if (const Json* tunnel = tunnel_layers(layers)) {
    line += fmt::format("{}{} VNI {} |", endpoints(layers.at("outer")), uet_text(tunnel->at("uet")),
                        number(tunnel->at("ses"), "job_id"));
  }
  if (layers.contains("link_type")) line += field("link_type", layers.at("link_type"));
  line += endpoints(layers) + contents(layers);
  for (const Json& problem : layers.value("problems", Json::array())) line += " [" + problem.get<std::string>() + "]";
  return line;
}

}  // namespace weft::decode
