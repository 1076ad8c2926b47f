// Takes bursts along one of the switch's main paths, so that callgrind can count the instructions in measured().
#include <cstdio>
#include <map>

#include "config/switch_file.hpp"
#include "packet/heap_pool.hpp"
#include "switch/virtual_switch.hpp"
#include "tests/budget/leaf_mix.hpp"
#include "tests/support/frames.hpp"
#include "transport/roce/headers.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using Settings = std::vector<std::string>;

enum Port : PortId { a, b, up };

struct Path {
  Octets frame;
  Port from = a;
  Port to = b;
  Settings settings{};
  Settings far_settings{};         // with any, `to` is a port of a second switch
  std::size_t standing = 0;        // bursts that wait in the queue throughout
  std::vector<Octets> others{};    // frames that take turns with the first, so that none can follow the one before
  Settings second_far_settings{};  // with any, a third switch is on port b, and has a port `to` as well
  std::uint32_t cut_flows = 0;  // with any, the frames go to so many queue pairs in turn, and each waits for its rate
  bool is_cached = false;       // the switch is a live one, so it has a rewrite cache
};

/// A RoCEv2 SEND from host 1, or to it.
Octets send_only(unsigned from, unsigned to, std::size_t payload = 8, const std::string& address = "10.9.0.2") {
  const Octets bth = Octets{4, 0, 0xff, 0xff} + be32(17) + be32(0);
  return Link{station(from), station(to)}.carrying(
      udp({"10.9.0.1", address, 26, ect0}, 50'000, 4791, bth + filler(payload + 4), UdpChecksum::zero));
}

/// The CNP that a `dcqcn` port echoes for a marked send_only(1, 3).
Octets echo() {
  const Octets bth = Octets{0x81, 0, 0, 0} + be32(17) + be32(0);
  return Link{station(2), station(1)}.carrying(
      udp({"10.9.0.2", "10.9.0.1", 48, ect0}, 4791, 4791, bth + Octets(20), UdpChecksum::zero));
}

/// A hundred rules, of which the measured frames match none.
std::string long_acl() {
  std::string rules;
  for (int rule = 0; rule < 100; ++rule)
    rules +=
        "{src: 10.8." + std::to_string(rule) + ".0/24, dst_port: " + std::to_string(4700 + rule) + ", action: deny}, ";
  return "acls.long=[" + rules + "]";
}

/// Frames of four sizes for eight lanes, to two peers of the edge transport. No frame is of the same lane or peer as
/// the one before.
Path interleaved_lanes(const Settings& mirrored) {
  constexpr std::array<std::size_t, 4> payloads{256, 1024, 1440, 2900};
  const std::string overlay = "overlay={transport: uet, peers: [10.255.0.1, 10.255.0.2, 10.255.0.3]}";
  Path path{.frame = {},
            .settings = {overlay, "ports.b=", "vlans.10.macs=",
                         "ports.b={address: 10.0.1.1/24, mac: '" + station(0xf3) + "', lldp: false}",
                         "routes={10.255.0.3/32: 10.0.1.2}", "neighbors={10.0.1.2: '" + station(0xf4) + "'}"},
            .far_settings = mirrored,
            .second_far_settings = {
                overlay, "loopback=10.255.0.3", "ports.up={address: 10.0.1.2/24, mac: '" + station(0xf4) + "'}",
                "routes=", "routes={10.255.0.0/24: 10.0.1.1}",
                "neighbors=", "neighbors={10.0.1.1: '" + station(0xf3) + "'}", "vlans.10={flood: 10.255.0.1}"}};
  for (unsigned lane = 0; lane < 8; ++lane) {
    const std::string host = "vlans.10.macs={'" + station(0x10 + lane) + "': ";
    (lane == 7 ? path.frame : path.others.emplace_back()) = send_only(1, 0x10 + lane, payloads[lane / 2]);
    path.settings.push_back(host + (lane % 2 == 0 ? "10.255.0.2}" : "10.255.0.3}"));
    (lane % 2 == 0 ? path.far_settings : path.second_far_settings).push_back(host + "b}");
  }
  return path;
}

Path leaf_path(LeafMix::Way way, Port from) {
  const LeafMix mix{way};
  const std::vector<Octets> frames = from == a ? mix.from_trunk() : mix.from_uplink();
  return {.frame = frames.front(),
          .from = from,
          .to = from == a ? up : a,
          .settings = mix.settings(),
          .others = {frames.begin() + 1, frames.end()}};
}

std::map<std::string, Path> paths() {
  const auto wrapped = [](unsigned dscp) {
    return Link{station(0xf2), station(0xf1)}.carrying(
        vxlan({"10.255.0.2", "10.255.0.1", dscp, ect0}, 100, send_only(3, 2), 50'000, UdpChecksum::zero));
  };
  const std::string overlay = "overlay={transport: uet, peers: [10.255.0.1, 10.255.0.2]}";
  const Settings mirrored{overlay,
                          "loopback=10.255.0.2",
                          "ports.up={address: 10.0.0.2/24, mac: '" + station(0xf2) + "'}",
                          "routes={10.255.0.0/24: 10.0.0.1, 172.16.0.0/12: 10.0.0.1}",
                          "neighbors=",
                          "neighbors={10.0.0.1: '" + station(0xf1) + "'}",
                          "vlans.10={flood: 10.255.0.1, macs: {'" + station(3) + "': b}}"};
  // Ten thousand such flows fill 10G, which is the rate that the rig offers.
  const Settings cut_to_a_megabit{
      "qos.buffer=64MB",
      "ports.a.dcqcn={variant: nvidia, first_cnp_rate: 1M, min_rate: 1M, rate_timer: 10ms, additive_increase: 1bps}"};
  std::map<std::string, Path> all{
      {"bridge", {send_only(1, 2)}},
      {"route", {send_only(1, 0xf0, 8, "172.16.5.5"), a, up}},
      {"encap", {send_only(1, 3), a, up}},
      {"decap", {wrapped(26), up, b}},
      {"bridge_mixed", {.frame = send_only(1, 2), .others = {send_only(4, 2)}}},
      {"encap_mixed", {.frame = send_only(1, 3), .to = up, .others = {send_only(4, 3)}}},
      {"decap_mixed", {.frame = wrapped(26), .from = up, .others = {wrapped(0)}}},
      {"leaf_encap", leaf_path(LeafMix::Way::bridged, a)},
      {"leaf_encap_routed", leaf_path(LeafMix::Way::routed, a)},
      {"leaf_decap", leaf_path(LeafMix::Way::bridged, up)},
      {"leaf_decap_routed", leaf_path(LeafMix::Way::routed, up)},
      {"congested", {send_only(1, 2), a, b, {"ports.b.speed=10G", "qos.priorities.3.ecn={min: 0, max: 0}"}, {}, 1}},
      {"acl", {send_only(1, 2), a, b, {"ports.a.acl=long", long_acl()}}},
      {"edge_dcqcn", {send_only(1, 3), a, up, {"ports.a.dcqcn=true"}}},
      {"edge_dcqcn_waiting", {.frame = send_only(1, 3), .to = up, .settings = cut_to_a_megabit, .cut_flows = 10'000}},
      {"edge_transport", {send_only(1, 3, 4096), a, b, {overlay}, mirrored}},
      {"edge_transport_mixed", interleaved_lanes(mirrored)},
  };
  for (const std::string name : {"route", "leaf_encap", "leaf_encap_routed", "leaf_decap", "leaf_decap_routed"})
    (all["cached_" + name] = all.at(name)).is_cached = true;
  return all;
}

class Rig {
 public:
  Rig(const std::string& file, const Path& path) : path_{path}, near_{plan(file, path.settings), pool_} {
    if (!path.far_settings.empty()) far_.emplace(plan(file, path.far_settings), pool_);
    if (!path.second_far_settings.empty()) second_far_.emplace(plan(file, path.second_far_settings), pool_);
    for (std::size_t burst = 0; burst < path.standing; ++burst) near_.receive(path.from, fill(), now_);
    if (path.cut_flows > 0) cut_flows();
    if (path.is_cached) now_ += 1s;  // the cache rests after the changes of the start
  }

  /// Returns how many frames came out. Making and freeing them is the ports' work, and is not measured.
  template <bool Measured>
  std::size_t turn() {
    now_ += static_cast<std::int64_t>(Burst::capacity) * wire_size(path_.frame.size()) / gbps(10);
    Burst out;
    Measured ? measured(fill(), out) : forward(fill(), out);
    return out.size();
  }

  std::uint64_t frames_paced() { return near_.report(now_).ports[path_.from].counters.edge.frames_paced; }

 private:
  SwitchPlan plan(const std::string& file, const Settings& settings) const {
    const TimingSlack slack{.catch_up = 10ms, .reaction = path_.is_cached ? 1ms : 0ms};
    return plan_switch(load_switch_config(file, settings), {.slack = slack, .operated = true});
  }

  Burst& fill() {
    while (in_.room() > 0) {
      const std::size_t place = offered_++ % (1 + path_.others.size());
      in_.push(pool_.copy_of(place == 0 ? path_.frame : path_.others[place - 1]));
    }
    return path_.cut_flows > 0 ? spread(in_, next_flow_) : in_;
  }

  /// Gives the frames to the flows in turn, from `next` on.
  Burst& spread(Burst& burst, std::uint32_t& next) const {
    burst.for_each([&](const Packet& packet) {
      roce::bth_in(IpView::in_frame(packet.head()))->qp_word = next++ % path_.cut_flows;
    });
    return burst;
  }

  /// Starts and cuts each flow, a burst of them in each turn, and gives it a backlog of two frames.
  void cut_flows() {
    while (next_flow_ < path_.cut_flows) {
      const std::uint32_t first = next_flow_;
      turn<false>();
      while (in_.room() > 0) in_.push(pool_.copy_of(echo()));
      near_.receive(b, spread(in_, next_flow_ = first), now_);
      Burst out;
      near_.transmit(path_.from, now_, out);
      for (int copy = 0; copy < 3; ++copy) {
        next_flow_ = first;
        near_.receive(path_.from, fill(), now_);
      }
      out.clear();
      near_.transmit(path_.to, now_, out);
    }
  }

  [[gnu::noipa]] void measured(Burst& in, Burst& out) { forward(in, out); }

  void forward(Burst& in, Burst& out) {
    near_.receive(path_.from, in, now_);
    if (path_.cut_flows > 0) near_.advance(now_);
    while (far_ && (carry(near_, *far_) || carry(*far_, near_))) {
    }
    (far_ ? *far_ : near_).transmit(path_.to, now_, out);
    if (!second_far_) return;
    while (carry(near_, *second_far_, b, up) || carry(*second_far_, near_, up, b)) {
    }
    second_far_->transmit(path_.to, now_, out);
  }

  bool carry(VirtualSwitch& from, VirtualSwitch& to, Port exit = up, Port entry = up) {
    Burst crossing;
    from.advance(now_);
    from.transmit(exit, now_, crossing);
    if (crossing.empty()) return false;
    to.receive(entry, crossing, now_);
    return true;
  }

  const Path& path_;
  HeapPool pool_;
  Burst in_;
  VirtualSwitch near_;
  std::optional<VirtualSwitch> far_;
  std::optional<VirtualSwitch> second_far_;
  Time now_{};
  std::uint32_t next_flow_ = 0;
  std::size_t offered_ = 0;
};

}  // namespace
}  // namespace weft::test

/// Given the switch file and a path, it prints the frames offered and delivered. With no path, it lists them.
int main(int argc, char** argv) try {
  using namespace weft::test;
  constexpr std::size_t turns = 200;
  const auto all = paths();
  if (argc != 3) {
    for (const auto& entry : all) std::puts(entry.first.c_str());
    return 0;
  }
  Rig rig{argv[1], all.at(argv[2])};
  // The cache learns one flow from each burst.
  const std::size_t flows = all.at(argv[2]).is_cached ? all.at(argv[2]).others.size() : 0;
  for (std::size_t turn = 0; turn < turns + flows; ++turn) rig.turn<false>();
  std::size_t delivered = 0;
  const std::uint64_t paced_before = rig.frames_paced();
  for (std::size_t turn = 0; turn < turns; ++turn) delivered += rig.turn<true>();
  if (all.at(argv[2]).cut_flows > 0 && rig.frames_paced() - paced_before != turns * weft::Burst::capacity)
    throw std::runtime_error{"some frames did not wait"};
  std::printf("%zu %zu\n", turns * weft::Burst::capacity, delivered);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
