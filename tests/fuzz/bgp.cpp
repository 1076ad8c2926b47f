// Peers that say anything, to a leaf that reflects routes and runs EVPN. The rig fails if what the leaf passes on does
// not parse, or withdraws what it never announced.

#include "tests/control/bgp_rig.hpp"
#include "tests/fuzz/switches.hpp"
#include "tests/fuzz/targets.hpp"

namespace weft::test::fuzz {
namespace {

constexpr const char* reflector = R"(
loopback: 10.255.0.1
ports:
  up: {address: [10.0.0.1/24, "2001:db8::1/64"], mac: "02:00:00:00:00:f1"}
  a: {vlan: 10}
vlans: {10: {vni: 100, vrf: red, gateway: [192.168.0.254/24, "fd00::fe/64"], gateway_mac: "02:00:00:00:00:f1"}}
vrfs: {red: {vni: 5001}}
routes: {10.255.0.0/24: 10.0.0.2}
neighbors: {10.0.0.2: "02:00:00:00:00:f0"}
bgp:
  asn: 65001
  peers: {10.0.0.2: {asn: 65000}, 10.0.0.3: {asn: 65001, reflector_client: true}, 10.0.0.4: {asn: 65001}, 10.0.0.5: {asn: 65005}}
)";
constexpr bgp::PeerId stranger = 3;  // has to open its session itself

}  // namespace

/// Each part is a peer, a kind, a wait, and a message's body, bare bytes or a frame.
void bgp_messages(Input input) {
  BgpRig rig{reflector};
  rig.establish(0, 65000);
  rig.establish(1, 65001);
  rig.establish(2, 65001);
  for (Input part : input.parts(16)) {
    const auto peer = static_cast<bgp::PeerId>(part.below(rig.peers.size()));
    const std::size_t kind = part.below(8);
    rig.run_for(part.span(400s));
    Octets bytes = part.rest().slice(0, 4096);
    if (peer == stranger && !rig.session(peer).is_up() && kind == 1) rig.connect(peer);
    if (kind < 6) {
      rig.say(peer, kind == 0 ? bytes : bgp_message(static_cast<unsigned>(kind), bytes));
    } else if (!bytes.empty()) {
      mend_checksums(bytes);
      rig.offer(kind == 6 ? "a" : "up", bytes);
    }
  }
  for (const char* topic : {"bgp", "evpn", "routes", "events"}) expect_to_describe(rig.node(), rig.now, topic);
}

}  // namespace weft::test::fuzz
