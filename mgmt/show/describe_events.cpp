#include <fmt/chrono.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/json.hpp"
#include "mgmt/show/topics.hpp"
#include "mgmt/show/whole_bursts.hpp"
#include "net/trimming.hpp"
#include "transport/roce/headers.hpp"

namespace weft {
namespace {

std::string span_text(Duration span) {
  const double microseconds = to_microseconds(span);
  if (microseconds < 1e4) return fmt::format("{:.{}f} us", microseconds, microseconds < 10 ? 1 : 0);
  return microseconds < 1e7 ? fmt::format("{:.0f} ms", microseconds / 1e3)
                            : fmt::format("{:.0f} s", microseconds / 1e6);
}

/// Who sent a frame to whom, as far as its first bytes tell. For VXLAN that is the frame inside.
Json flow_in(ByteSpan frame) {
  if (frame.size() < ethernet_size) return {{"text", "an unreadable frame"}};
  const IpView ip = IpView::in_frame(frame);
  const auto& link = header<EthernetHeader>(frame.data());
  const std::string from = ip ? to_text(ip.source()) : to_text(link.source);
  const std::string to = ip ? to_text(ip.destination()) : to_text(link.destination);
  Json flow{{"source", from}, {"destination", to}};
  const bool is_udp = ip && ip.protocol() == ip_protocol::udp;
  const bool has_ports = (is_udp || (ip && ip.protocol() == ip_protocol::tcp)) && !ip.is_fragment();
  const auto* ports = has_ports ? header_in<UdpHeader>(ip.available(), ip.header_size()) : nullptr;
  std::string kind =
      ip ? fmt::format("IP protocol {}", ip.protocol()) : fmt::format("type {:#06x}", payload_of(frame).type);
  if (ports != nullptr) {
    const std::size_t inside = ip.header_size() + sizeof(UdpHeader);
    const auto* vxlan = header_in<VxlanHeader>(ip.available(), inside);
    if (is_udp && ports->destination_port == VxlanHeader::udp_port && vxlan != nullptr) {
      flow = flow_in(ip.available().subspan(inside + sizeof(VxlanHeader)));
      flow["vni"] = vxlan->shifted_vni >> VxlanHeader::vni_shift;
      flow["text"] = flow["text"].get<std::string>() + " in VNI " + json_text(flow["vni"]);
      return flow;
    }
    const std::uint16_t source_port = ports->source_port;
    const std::uint16_t destination_port = ports->destination_port;
    flow.update(Json{{"source_port", source_port}, {"destination_port", destination_port}});
    kind = uet::pds_in(ip) != nullptr
               ? "UET"
               : fmt::format("{} {} > {}", is_udp ? "UDP" : "TCP", source_port, destination_port);
  }
  if (const roce::Bth* bth = roce::bth_in(ip)) {
    flow["dest_qp"] = bth->dest_qp();
    kind = fmt::format("RoCE QP {}", bth->dest_qp());
  }
  if (ip) flow.update(Json{{"protocol", ip.protocol()}, {"dscp", ip.traffic_class().dscp()}});
  flow["text"] = fmt::format("{} > {} {}", from, to, kind);
  return flow;
}

Json flow_in(FrameStart start) { return flow_in(ByteSpan{start.bytes}.first(start.kept)); }

class EventList {
 public:
  EventList(const Layout& layout, const SwitchReport& report) : layout_{layout}, report_{report} {}

  void add(const BurstRecord& burst) {
    constexpr std::size_t max_named = 3;
    auto flows = burst.flows;
    std::ranges::sort(flows, std::greater{}, &BurstRecord::Flow::bytes);
    Json top = Json::array();
    for (const BurstRecord::Flow& flow : std::span{flows}.first(max_named)) {
      if (flow.bytes == Bytes{}) break;
      const std::int64_t percent = 100 * flow.bytes.count / burst.bytes.count;
      top.emplace_back(flow_in(flow.first))["share"] = static_cast<double>(percent) / 100;
    }
    add_lasting(
        burst, "burst",
        fmt::format("the queue reached {} bytes and {}; {:.0f}% was {}", with_separators(burst.peak.count),
                    (burst.end == never ? "has not been empty for " : "was empty again after ") + length_text(burst),
                    100 * top[0]["share"].get<double>(), top[0]["text"].get<std::string>()),
        {{"peak_bytes", burst.peak.count}, {"flows", top}});
  }

  void add(const PauseRecord& pause) {
    const Duration paused = pause.paused + (pause.end == never ? report_.time - pause.latest_start : Duration{});
    const std::string extent = fmt::format("{}, for {} of {}{}", counted(pause.pauses, "time"), span_text(paused),
                                           length_text(pause), pause.end == never ? " so far" : "");
    Json details{{"pauses", pause.pauses}, {"paused_us", to_microseconds(paused)}};
    if (!pause.sent) return add_lasting(pause, "paused", "its neighbour paused it " + extent, details);
    const bool is_queue = pause.cause <= former_port;
    details.update(Json{{"cause", is_queue                         ? "queue"
                                  : pause.cause == waits_for_pacer ? "dcqcn"
                                                                   : "edge_transport"},
                        {"cause_port", name_of(pause.cause)},
                        {"cause_queue_bytes", pause.cause_depth > Bytes{} ? Json(pause.cause_depth.count) : Json()}});
    add_lasting(pause, "pause", "it paused its neighbour " + extent + ": its frames waited " + cause_text(pause),
                details);
    if (pause.ignored_at == never) return;
    add(pause.ignored_at, "pause_ignored", name_of(pause.port), pause.priority,
        fmt::format("its neighbour sent {} bytes during one pause, more than the link could hold; is PFC on there?",
                    with_separators(pause.ignored.count)),
        {{"bytes", pause.ignored.count}});
  }

  void add(const TripRecord& trip) {
    add_lasting(trip, "watchdog",
                (trip.end == never ? "the queue was stuck, and the watchdog has been discarding its traffic for "
                                   : "the queue was stuck, and the watchdog discarded its traffic for ") +
                    length_text(trip),
                Json::object());
  }

  void add(const DropRecord& drop) {
    const std::string_view reason = drop_reasons.at(static_cast<std::size_t>(drop.reason)).name;
    const Json flow = drop.first.size > 0 ? flow_in(drop.first) : Json();
    std::string text = fmt::format("{}: {}", reason, counted(drop.frames, "frame"));
    if (!flow.is_null()) {
      text += fmt::format("{} {}, {} bytes", drop.frames > 1 ? ", first" : ",", flow["text"].get<std::string>(),
                          drop.first.size);
    }
    add(drop.start, "drop", name_of(drop.port), {}, text,
        {{"length_us", to_microseconds(drop.end - drop.start)},
         {"reason", reason},
         {"frames", drop.frames},
         {"flow", flow},
         {"headers", fmt::format("{:02x}", fmt::join(std::span{drop.first.bytes}.first(drop.first.kept), ""))}});
  }

  void add(Time time, const std::string& kind, const Json& port, const Json& priority, const std::string& text,
           const Json& details = Json::object()) {
    rows_
        .emplace_back(time, Json{{"time", calendar_text(report_.calendar.since_1970(time))},
                                 {"at_us", to_microseconds(time.time_since_epoch())},
                                 {"kind", kind},
                                 {"port", port},
                                 {"priority", priority},
                                 {"text", text}})
        .second.update(details);
  }

  Json in_order() {
    std::ranges::stable_sort(rows_, {}, &Row::first);
    Json rows = Json::array();
    for (Row& row : rows_) rows.push_back(std::move(row.second));
    return rows;
  }

 private:
  using Row = std::pair<Time, Json>;

  Json name_of(PortId port) const {
    return port < layout_.ports.size() && !layout_.qos.ports[port].vacant ? Json(layout_.ports[port].name) : Json();
  }

  Duration length_of(const auto& record) const { return std::min(record.end, report_.time) - record.start; }
  std::string length_text(const auto& record) const { return span_text(length_of(record)); }

  std::string cause_text(const PauseRecord& pause) const {
    if (pause.cause == waits_for_pacer) return "for their DCQCN rate";
    if (pause.cause == waits_for_transport) return "for the edge transport";
    const Json port = name_of(pause.cause);
    return "in the queue of " + (port.is_null() ? "a port since removed" : port.get<std::string>()) +
           (pause.cause_depth > Bytes{} ? ", which held " + with_separators(pause.cause_depth.count) + " bytes" : "");
  }

  void add_lasting(const auto& record, const std::string& kind, const std::string& text, const Json& more) {
    Json details{{"length_us", to_microseconds(length_of(record))}, {"ongoing", record.end == never}};
    details.update(more);
    add(record.start, kind, name_of(record.port), record.priority, text, details);
  }

  const Layout& layout_;
  const SwitchReport& report_;
  std::vector<Row> rows_;
};

}  // namespace

std::string calendar_text(Duration since_1970) {
  using namespace std::chrono_literals;
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(static_cast<std::time_t>(since_1970 / 1s)), since_1970 % 1s / 1us);
}

Json describe_events(const Controller& controller, const SwitchReport& report, const SlicedExecutor& executor) {
  EventList list{controller.plan().layout, report};
  for (const auto& [kind, entries] : executor.fetch([&] { return controller.event_log().entries(); })) {
    for (const auto& [text, port, time] : entries)
      list.add(std::min(time, report.time), kind, port.empty() ? Json() : Json(port), {}, text);
  }
  for (const BurstRecord& burst : whole_bursts(report.records)) list.add(burst);
  for (const Records& records : report.records) {
    for (const PauseRecord& pause : records.pauses.all()) list.add(pause);
    for (const TripRecord& trip : records.trips.all()) list.add(trip);
    for (const DropRecord& drop : records.drops.all()) list.add(drop);
  }
  return list.in_order();
}

}  // namespace weft
