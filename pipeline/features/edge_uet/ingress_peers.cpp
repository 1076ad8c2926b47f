#include "pipeline/features/edge_uet/ingress_peers.hpp"

#include "transport/uet/scheme.hpp"

namespace weft::edge {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t usual_frame = 1514;

Bytes nominal_size_of(std::size_t frame_size) {
  const uet::Outgoing headers{.pds = {.type = uet::PdsType::rud, .next = uet::NextHeader::small_request}};
  return uet::nominal_size(headers.udp_length() + frame_size);
}

uet::SenderSettings settings_for(const Layout& layout) {
  return {.spraying = layout.overlay->spraying,
          .recycles_every_path = true,
          .min_timeout = layout.qos.slack.reaction,
          .waits_for_buffer = true};
}

std::unique_ptr<const CongestionScheme> scheme_of(const Overlay& overlay) {
  if (overlay.congestion) return overlay.congestion->make_scheme();
  return std::make_unique<uet::NsccScheme>(Overlay::line_rate);
}

}  // namespace

IngressPeers::IngressPeers(UetLink& link, Random& random)
    : link_{link}, random_{random}, scheme_{scheme_of(link.overlay())} {}

void IngressPeers::reserve() {
  const Overlay& overlay = link_.overlay();
  const std::size_t reserved = link_.room().at_birth(overlay.max_peers);
  timers_.reserve(reserved);
  add_up_to(std::max(reserved, overlay.peers.size()));
}

[[gnu::noinline]] void IngressPeers::add_up_to(std::size_t count) {
  const Overlay& overlay = link_.overlay();
  // No frame is sent until a hello has been answered, and rescale() has replaced this guess.
  const NetworkProfile unmeasured{
      .speed = gbps(1), .base_rtt = 1ms, .mtu = nominal_size_of(usual_frame), .equal_paths = false};
  for (std::size_t id = peers_.size(); id < count; ++id) {
    IngressPeer& peer = *peers_.emplace_back(std::make_unique<IngressPeer>(
        static_cast<PeerId>(id), *scheme_, controls_, unmeasured, settings_for(link_.layout), random_.next()));
    peer.largest_frame = usual_frame;
    peer.settings.patience = peer.settings.refusal_limit =
        patience_for(overlay.base_rtt.value_or(overlay.expected_rtt));
  }
}

[[gnu::noinline]] void IngressPeers::rescale(IngressPeer& peer) {
  const std::vector<TunnelPath>& paths = link_.paths_to(peer.id);
  if (paths.empty()) return;
  const Overlay& overlay = link_.overlay();
  NetworkProfile network{.speed = {}, .mtu = nominal_size_of(peer.largest_frame), .equal_paths = false};
  Rate slowest = link_.layout.qos.ports[paths.front().port].nominal_speed;
  for (const TunnelPath& path : paths) {
    const Rate speed = link_.layout.qos.ports[path.port].nominal_speed;
    network.speed.bits_per_second += speed.bits_per_second;
    slowest = std::min(slowest, speed);
  }
  network.speed = std::min(network.speed, std::max(peer.heavy_speed, slowest));
  // A hello is short, and a frame is stored whole at each of at least two hops.
  const Duration measured = peer.hello.round_trip() + 2 * network.mtu / slowest;
  // Sprayed packets queue behind each other by chance, and a window of only a few has no room for that.
  constexpr int min_packets = 20;
  network.base_rtt =
      overlay.base_rtt.value_or(std::max({measured, overlay.min_rtt, min_packets * network.mtu / slowest}));
  peer.context.rescale(network);
  peer.context.remake_unused_control(*scheme_, controls_);
  peer.settings.patience = peer.settings.refusal_limit = patience_for(network.base_rtt);
}

/// NSCC shares a link equally among windows, so a window that stands for several hosts must be scaled for all of them.
[[gnu::noinline]] void IngressPeers::set_heavy(IngressLane& lane, bool heavy) {
  lane.is_heavy = heavy;
  if (lane.key.port == local_origin) return;
  if (heavy) lane.weight = link_.layout.qos.ports[lane.key.port].nominal_speed;
  lane.peer->heavy_speed.bits_per_second += (heavy ? 1 : -1) * lane.weight.bits_per_second;
  rescale(*lane.peer);
}

[[gnu::noinline]] void IngressPeers::ask(IngressPeer& peer, Time silent_since, Time now) {
  if (peer.asking_since == never) {
    peer.asking_since = silent_since;
    peer.hello.hurry();
    if (peer.hello.has_met()) peer.hello.greet(link_, peer.id, peer.context.paths(), now);
  }
  greet(peer, now);
  const Time lost_at = std::max(peer.asking_since, peer.heard_at) + peer.settings.patience;
  timers_.arm_by(peer, std::min(peer.hello.next_round(), lost_at));
}

void IngressPeers::stop_asking(IngressPeer& peer) {
  peer.asking_since = never;
  timers_.cancel(peer);
}

IngressPeer* IngressPeers::next_lost(Time now) {
  while (timers_.next_expiry() <= now) {
    auto& peer = static_cast<IngressPeer&>(timers_.pop_next());
    if (now - std::max(peer.asking_since, peer.heard_at) >= peer.settings.patience) {
      peer.asking_since = never;
      peer.unreachable_until = now + peer.settings.patience;
      return &peer;
    }
    ask(peer, now, now);
  }
  return nullptr;
}

}  // namespace weft::edge
