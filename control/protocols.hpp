#pragma once

#include "control/bgp/speaker.hpp"
#include "control/evpn/evpn.hpp"
#include "control/own_packets.hpp"
#include "control/underlay.hpp"

namespace weft {

/// A switch's routing protocols, which it has only when its file has `bgp`. This class joins the BGP speaker to the
/// underlay's routes, to EVPN and to the switch's own ports.
class Protocols final : private bgp::Speaker::Listener {
 public:
  /// The network must outlive it. With a null network, the speaker has no sessions.
  Protocols(const ControlParts& parts, bgp::Network* network);

  /// Ends the sessions that the plan `next` changes or removes. Call it before the plan is replaced.
  evpn::Evpn::LocalState prepare_for(const SwitchPlan& next, Time now);
  /// Takes the plan that has replaced the old one, or starts on a switch that was already running. Peers are sent only
  /// what differs.
  void reconfigure(const evpn::Evpn::LocalState& learned, const NextHops& installed, Time now);

  /// Returns whether the frame was BGP's or a peer's router advertisement, and so is dealt with.
  bool takes(const Punt& punt, Time now);
  void on_link(PortId port, bool up, Time now);

  /// The peer that a connection from this address would be. `link` is the interface of a link-local address.
  std::optional<bgp::PeerId> peer_at(const IpAddress& address, std::optional<InterfaceId> link, Time now);
  /// Takes a packet from the stack that carries the sessions.
  void send_packet(std::optional<InterfaceId> link, ByteView packet, Time now) { own_packets_.send(link, packet, now); }

  bool has_new_routes(Time now) const { return pace_.due() <= now; }
  Fib build_underlay(const NextHops& installed, Time now);

  /// Runs BGP and EVPN, and returns the VRFs whose routes have changed. The shards must have the latest tunnels.
  std::vector<VrfId> advance(Time now);
  Time next_deadline() const;
  /// Whether advance() has left routes for its next call.
  bool has_backlog() const { return speaker_.is_sweeping() || evpn_->has_backlog(); }
  /// The time of the last advance().
  Time now() const { return now_; }

  bgp::Speaker& speaker() { return speaker_; }
  const bgp::Speaker& speaker() const { return speaker_; }
  evpn::Evpn& evpn() { return *evpn_; }
  const evpn::Evpn& evpn() const { return *evpn_; }

 private:
  bool reaches(const bgp::Path& path) override { return underlay_.reaches(path); }
  void on_unicast_change(const IpPrefix& prefix, const bgp::Destination& destination) override {
    underlay_.on_change(prefix, destination);
    pace_.note_change();
  }
  void on_evpn_change(const bgp::RouteKey& key, const bgp::SharedAttributes& before,
                      const bgp::SharedAttributes& after) override {
    evpn_->on_route(key, before, after);
  }
  void log_event(std::string text) override { parts_.event_log.record_and_log("session", std::move(text)); }

  std::vector<bgp::RouteKey> originate_networks();
  void start_session(bgp::PeerId peer, Time now);
  void on_advertisement(const Punt& punt, InterfaceId link, Time now);
  void advertise_soon(bgp::PeerId peer, Time now);
  void advertise(Time now);

  ControlParts parts_;
  bool has_network_;
  bgp::Network& network_;
  Underlay underlay_;
  std::optional<evpn::Evpn> evpn_;  // made again at each change of plan
  OwnPackets own_packets_;
  RebuildPace pace_;
  bgp::Speaker speaker_;
  std::map<bgp::PeerId, Time> advertise_at_;  // when each unnumbered peer is next sent a router advertisement
  Time now_{};
};

}  // namespace weft
