#include "mgmt/api/metrics.hpp"

#include <fmt/core.h>

#include "control/lldp/agent.hpp"
#include "control/protocols.hpp"
#include "mgmt/show/switch_report.hpp"

namespace weft::api {
namespace {

double in_seconds(Duration span) { return std::chrono::duration<double>{span}.count(); }

}  // namespace

class Metrics::Labels {
 public:
  Labels with(std::string_view key, std::string_view value) const {
    Labels more = *this;
    more.text_ += fmt::format("{}{}=\"", text_.empty() ? "" : ",", key);
    for (const char letter : value) {
      if (letter == '"' || letter == '\\' || letter == '\n') more.text_ += '\\';
      more.text_ += letter == '\n' ? 'n' : letter;
    }
    more.text_ += '"';
    return more;
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void Metrics::add(std::string_view name, std::string_view help, const Labels& labels, auto value) {
  std::string& family = families_[name];
  if (family.empty()) {
    family = fmt::format("# HELP weft_{0} {1}\n# TYPE weft_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }
  fmt::format_to(std::back_inserter(family), "weft_{}{{{}}} {}\n", name, labels.text(), +value);
}

void Metrics::add_link(const Labels& port, const Controller& controller, std::size_t id) {
  add("port_up", "Whether the link is up.", port, controller.link_up(static_cast<PortId>(id)));
  if (const lldp::Agent* agent = controller.lldp()) {
    std::size_t disagreements = 0;
    for (const auto& neighbor : agent->neighbors(static_cast<PortId>(id)))
      disagreements += neighbor.disagreements.size();
    add("port_lldp_disagreements", "Settings in which LLDP says that a neighbour differs.", port, disagreements);
  }
}

void Metrics::add_port(const Labels& port, const PortProfile& profile, const PortReport& own) {
  if (const std::optional<Rate> speed = profile.speed)
    add("port_speed_bytes", "The port's speed, in bytes a second.", port, speed->bits_per_second / 8);
  add("port_receive_frames_total", "Frames received.", port, own.counters.rx_frames);
  add("port_receive_bytes_total", "Bytes received, without the FCS.", port, own.counters.rx_bytes);
  add("port_transmit_frames_total", "Frames sent.", port, own.tx_frames());
  add("port_transmit_bytes_total", "Bytes sent, without the FCS.", port, own.tx_bytes());
  add("port_dropped_frames_total", "Frames dropped, for any reason.", port, own.counters.drops.total());
  for (const auto& [feature, label, count] : own.feature_counters) {
    const Labels counter = port.with("feature", feature).with("counter", label);
    add("port_feature_frames_total", "Frames that a feature of the port has counted.", counter, count.frames);
    add("port_feature_bytes_total", "The bytes of the frames that the feature has counted.", counter, count.bytes);
  }
  for (const Priority priority : PrioritySet::all()) {
    const Labels queue = port.with("priority", std::to_string(priority));
    const PriorityCounters& counters = own.counters.priorities[priority];
    const PriorityState& state = own.states[priority];
    add("queue_transmit_frames_total", "Frames sent in this priority.", queue, counters.tx_frames);
    add("queue_transmit_bytes_total", "Bytes sent in this priority.", queue, counters.tx_bytes);
    add("queue_depth_bytes", "What waits to leave by this port.", queue, state.queue.count);
    add("queue_peak_depth_bytes", "The most that has ever waited to leave.", queue, counters.peak_queue.count);
    add("queue_ingress_bytes", "What waits of all that came in by this port.", queue, state.ingress.count);
    add("queue_headroom_bytes", "The part of that which is in headroom.", queue, state.headroom.count);
    add("queue_pauses_sent_total", "XOFF frames sent.", queue, counters.pauses_sent);
    add("queue_pauses_received_total", "XOFF frames received.", queue, counters.pauses_received);
    add("queue_paused_seconds_total", "Time for which the neighbour paused it.", queue, in_seconds(counters.paused));
    add("queue_ecn_marked_total", "Frames marked CE.", queue, counters.ecn_marked);
    add("queue_trims_total", "Packets cut to their headers.", queue, counters.trims);
    add("queue_cnps_sent_total", "CNPs sent for the hosts behind the port.", queue, counters.cnps_sent);
    add("queue_watchdog_trips_total", "Times that the PFC watchdog tripped.", queue, counters.watchdog_trips);
    add("queue_stormed", "Whether the watchdog is discarding its traffic.", queue, state.stormed);
  }
}

void Metrics::add_tables(const Labels& node, const Controller& controller) {
  add("macs", "Entries in the MAC table, the switch's own among them.", node, controller.fdb().records().size());
  add("mac_moves_total", "Times that a MAC address has moved.", node, controller.fdb().moves());
  add("macs_refused_total", "Times that a MAC address was not learned.", node, controller.fdb().refused());
  add("neighbors_refused_total", "Times that ARP or ND found its table full.", node, controller.neighbors().refused());
  add("neighbors", "ARP and ND entries.", node, controller.neighbors().entries().size());
  add("routes", "Routes of the underlay.", node, controller.fib().prefixes.size());
}

void Metrics::add_session(const Labels& node, const Controller& controller, std::size_t index) {
  const bgp::Speaker& speaker = controller.protocols()->speaker();
  const bgp::Session& session = speaker.sessions()[index];
  if (session.settings().is_vacant()) return;
  const Labels peer = node.with("peer", session.settings().name);
  add("bgp_session_up", "Whether the session is established.", peer, session.is_up());
  add("bgp_session_drops_total", "Times that it has gone down.", peer, session.counters().drops);
  add("bgp_routes_received", "Routes held from the peer.", peer, speaker.route_counts(session.id()).total_received());
  add("bgp_routes_sent", "Routes that the peer has been told.", peer, speaker.route_counts(session.id()).sent);
}

void Metrics::add_switch(const Controller& controller, const SwitchReport& report, const SlicedExecutor& executor) {
  const Layout& layout = controller.plan().layout;
  const Labels node = Labels{}.with("switch", controller.plan().config.name);
  const auto add_drops = [&](const Labels& port, const DropCounts& drops) {
    for (const DropReason& reason : drop_reasons) {
      if (drops[reason.drop] > 0)
        add("drops_total", "Frames dropped, by reason.", port.with("reason", reason.name), drops[reason.drop]);
    }
  };
  for (std::size_t id = 0; id < report.ports.size(); ++id) {
    if (layout.qos.ports[id].vacant) continue;
    const Labels port = node.with("port", layout.ports[id].name);
    add_port(port, layout.qos.ports[id], report.ports[id]);
    add_drops(port, report.ports[id].counters.drops);
  }
  executor.for_each_index(report.ports.size(), 256, [&](std::size_t id) {
    if (!layout.qos.ports[id].vacant) add_link(node.with("port", layout.ports[id].name), controller, id);
  });
  add_drops(node.with("port", ""), report.local_drops);
  add("buffer_size_bytes", "The size of the whole buffer.", node, layout.qos.buffer.count);
  if (const std::optional<PoolReport>& pool = report.pool) {
    add("packet_pool_size", "The mbufs of all sizes.", node, pool->size);
    add("packet_pool_in_use", "Those that frames and receive rings have.", node, pool->in_use);
    add("packet_pool_refusals_total", "Times that none was left.", node, pool->refusals);
  }
  executor.run([&] { add_tables(node, controller); });
  for (std::size_t id = 0; id < report.workers.size(); ++id) {
    const Labels worker = node.with("worker", std::to_string(id));
    add("worker_stalls_total", "Times that it was kept off its core.", worker, report.workers[id].stalls);
    add("worker_late_seconds_total", "The time that those took.", worker, in_seconds(report.workers[id].lateness));
  }
  if (layout.overlay) {
    add("edge_frames_sent_total", "Frames that the edge transport carried.", node, report.transport.frames_sent);
    add("edge_retransmits_total", "Packets that it sent again.", node, report.transport.retransmits);
  }
  const std::size_t peers = controller.protocols() != nullptr ? controller.protocols()->speaker().sessions().size() : 0;
  executor.for_each_index(peers, 256, [&](std::size_t index) { add_session(node, controller, index); });
}

Response Metrics::response() const {
  Response response{.body = {}, .type = "text/plain; version=0.0.4; charset=utf-8"};
  for (const auto& [name, family] : families_) response.body += family;
  return response;
}

}  // namespace weft::api
