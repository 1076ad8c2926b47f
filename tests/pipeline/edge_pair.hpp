// Two VTEPs that speak the edge transport, joined by four paths that a test can meddle with.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "tests/support/bench.hpp"
#include "tests/support/watched_pool.hpp"
#include "tests/transport/uet_rig.hpp"

namespace weft::test {

/// Hosts 0 and 1 are on the left, and 2 and 3 on the right. Every link is 10G, and a path takes 2 us and more. When it
/// goes, it runs until all is quiet, and fails the test unless every frame is accounted for and every charge refunded.
class EdgePair {
 public:
  enum Side : std::uint8_t { left, right };
  static constexpr PortId first_uplink = 2;

  struct Stream {
    unsigned from = 0;
    unsigned to = 2;
    std::uint32_t count = 1;
    std::size_t size = 1514;
    unsigned dscp = 26;
    Duration gap{};
  };

  explicit EdgePair(std::size_t shards = 1, std::vector<std::string> settings = {}, Family underlay = Family::ipv4);
  EdgePair(const EdgePair&) = delete;
  EdgePair& operator=(const EdgePair&) = delete;
  ~EdgePair();

  /// Frames are numbered from 0 between each two hosts. A host obeys pause, and takes turns among its streams.
  void send(const Stream& stream);
  void run_for(Duration span);
  /// Stops a switch with all that it holds, and starts it again later.
  void restart(Side side, Duration after);
  /// Gives a switch these settings, beside those that it started with.
  void change(Side side, const std::vector<std::string>& settings);
  /// Makes a host pause its port in every priority, or stop doing so.
  void stall(unsigned host, bool stalled);
  void inject(Side side, const Octets& frame) { on_way_.insert({now, {side, first_uplink, frame}}); }

  /// The numbers of the frames that have arrived, in their order.
  const std::vector<std::uint32_t>& arrived(unsigned from, unsigned to) { return arrived_[{from, to}]; }
  SwitchReport report(Side side) { return nodes_[side]->report(now, {100'000}); }
  const Layout& layout(Side side) const { return nodes_[side]->plan().layout; }
  Drops drops(Side side);
  std::size_t frames_compacted() const { return pool_.compacted; }

  /// Sees each frame that a switch sends on an uplink.
  std::function<void(Side from, PortId port, UetFrame&)> meddle = [](Side, PortId, UetFrame&) {};
  /// With a period, frames reach the switches only at its multiples, and each port's come in bursts.
  Duration poll_period{};
  /// How long an uplink's device holds a packet that it has sent. The packet must not change meanwhile.
  Duration ring_time{};
  std::size_t longest_burst = 0;  // that an uplink has received
  bool hosts_read = true;         // and expect what was sent
  std::vector<Octets> delivered;
  std::uint64_t pauses = 0;
  std::uint64_t icmp_errors = 0;
  Time now{};

 private:
  struct Host {
    std::deque<Stream> streams;
    Time free_at{};
    PerPriority<Time> paused_until{};
    Time stall_due = never;
  };
  struct OnWay {
    Side side;
    PortId port;
    Octets bytes;
  };

  struct InRing {
    Time freed_at;
    Packet packet;
    Octets bytes;
  };

  void start(Side side);
  Time next_poll() const;
  void receive_due();
  void clean_rings();
  Time due(const Host& host) const;
  void serve_host(unsigned number);
  void serve_switch(Side side);
  void deliver(unsigned host, Octets frame);

  std::size_t shards_;
  std::vector<std::string> settings_;
  Family underlay_;
  WatchedPool pool_;
  std::array<std::unique_ptr<VirtualSwitch>, 2> nodes_;
  std::array<Time, 2> start_at_{never, never};
  std::uint32_t starts_ = 0;
  std::array<Host, 4> hosts_;
  std::multimap<Time, OnWay> on_way_;
  std::deque<InRing> in_rings_;
  std::map<std::pair<unsigned, unsigned>, std::uint32_t> numbered_;
  std::map<std::pair<unsigned, unsigned>, std::vector<std::uint32_t>> arrived_;
};

/// 0, 1 and so on.
std::vector<std::uint32_t> first_numbers(std::uint32_t count);

}  // namespace weft::test
