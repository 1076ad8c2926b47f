// One switch on the virtual clock, with BGP peers that a test speaks for.
#pragma once

#include "control/protocols.hpp"
#include "tests/support/bench.hpp"

namespace weft::test {

/// These builders of messages use none of weft's encoders, so that they can check weft's readers.
Octets bgp_message(unsigned type, const Octets& body = {});
Octets path_attribute(unsigned flags, unsigned code, const Octets& value);
Octets update_message(const Octets& attributes, const Octets& announced = {}, const Octets& withdrawn = {});
Octets open_message(unsigned asn, const std::string& id, unsigned hold = 9);

/// What a test says of an EVPN route.
struct EvpnRoute {
  bgp::RouteType type = bgp::RouteType::mac_ip;
  std::string vtep = "10.255.0.2";
  std::string mac{};
  std::string ip{};
  unsigned vni = 100;
  std::optional<unsigned> l3_vni{};
  bgp::Mobility mobility{};
  std::uint8_t segment = 0;
  std::uint32_t tag = 0;
  std::string target{};  // by default, one for each VNI

  bgp::RouteKey key() const;
  bgp::Attributes attributes() const;
};

class BgpRig final : private bgp::Network {
 public:
  /// The far end of the newest connection with one peer.
  struct Peer {
    std::optional<bgp::ConnectionId> connection;
    bgp::Dialect dialect;
    std::vector<Time> dialled_at;
    bool reads = true;
    std::map<bgp::RouteKey, bgp::Attributes> routes;
    std::vector<bgp::Error> notifications;
    std::size_t updates = 0;
    std::size_t keepalives = 0;
  };

  explicit BgpRig(const std::string& yaml, const std::vector<std::string>& settings = {}, std::size_t shards = 1,
                  TimingSlack slack = {});
  BgpRig(const BgpRig&) = delete;
  BgpRig& operator=(const BgpRig&) = delete;
  ~BgpRig() override;

  /// The peer dials, and has not yet said anything.
  bool connect(bgp::PeerId peer);
  /// Establishes a session, with no hold time unless one is given. The router id is 10.254.0.1 for peer 0, and so on.
  void establish(bgp::PeerId peer, unsigned asn, unsigned hold = 0);
  void say(bgp::PeerId peer, const Octets& bytes);
  void announce(bgp::PeerId peer, const bgp::RouteKey& key, const bgp::Attributes& attributes);
  void announce(const EvpnRoute& route, bgp::PeerId peer = 0) { announce(peer, route.key(), route.attributes()); }
  void announce_all(bgp::PeerId peer, const std::vector<bgp::RouteKey>& keys, const bgp::Attributes& attributes);
  void withdraw(const bgp::RouteKey& key, bgp::PeerId peer = 0);

  /// Returns the frames that leave in the next millisecond.
  Output offer(const std::string& port, const Octets& frame, std::size_t copies = 1);
  Output run_for(Duration span);

  bgp::Session& session(bgp::PeerId peer) { return node_->protocols()->speaker().session(peer); }
  VirtualSwitch& node() { return *node_; }
  Drops drops();
  /// Where the FDB has an address: a port's name, a VTEP's address, or nothing.
  std::string place_of(const std::string& mac, VlanId vlan = 10) const;
  /// The addresses of a route's next hops.
  std::vector<std::string> next_hops(const std::string& prefix, VrfId vrf = default_vrf) const;
  /// What peer 0 was told of a host, or null.
  const bgp::Attributes* told(const std::string& mac, const std::string& ip = {}) const;
  /// The reasons that `show evpn` or `show bgp` gives for routes. An installed route has none.
  std::vector<std::string> reasons(const std::string& topic, const std::string& match);

  std::vector<Peer> peers;
  Time now{};

 private:
  void dial(bgp::ConnectionId connection, const IpAddress& address) override;
  bool has_room(bgp::ConnectionId connection) const override { return peers[connection.peer].reads; }
  void send(bgp::ConnectionId connection, ByteView bytes) override;
  void close(bgp::ConnectionId connection) override;
  void deliver(InterfaceId /*interface*/, ByteView /*packet*/) override {}
  void settle();

  HeapPool pool_;
  std::unique_ptr<VirtualSwitch> node_;
  Output output_;
};

}  // namespace weft::test
