#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "packet/heap_pool.hpp"
#include "switch/replay.hpp"
#include "tests/support/frames.hpp"

namespace weft {

void PrintTo(Bytes size, std::ostream* out);

}  // namespace weft

namespace weft::test {

using namespace std::chrono_literals;

/// Frames by the name of the port that they left. Ports that sent nothing are left out.
using Output = std::map<std::string, std::vector<Octets>>;
/// Counts by the name of the reason. Zeros are left out.
using Drops = std::map<std::string, std::uint64_t>;

struct Departure {
  Duration time;
  Octets frame;
};

/// Reads the text as a file named test.yaml, and applies --set arguments to it.
SwitchPlan plan_of(const std::string& yaml, const std::vector<std::string>& settings = {},
                   const Deployment& deployment = {});

/// Gives a running switch that file in place of its own.
void reconfigure(VirtualSwitch& node, const std::string& yaml, const std::vector<std::string>& settings, Time now);

/// The size that the refusal of a tiny buffer suggests.
Bytes smallest_buffer(const std::string& yaml, std::vector<std::string> settings = {},
                      const Deployment& deployment = {});

struct BenchOptions {
  std::vector<std::string> settings{};
  Replay::Senders senders = Replay::Senders::obey_pause;
  Deployment deployment{};
};

/// One switch on the virtual clock, with a host on each port. Times count from the start of the test.
///
/// When it goes, it runs the switch until it is idle, and fails the test unless every frame is accounted for, every
/// charge refunded and every packet returned.
class Bench {
 public:
  explicit Bench(const std::string& yaml, const BenchOptions& options = {});
  explicit Bench(SwitchPlan plan, Replay::Senders senders = Replay::Senders::obey_pause);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench();

  /// Has the port's host send `count` copies from `start`: `gap` apart, or as fast as its link and pauses allow.
  void stream(const std::string& port, const Octets& frame, std::size_t count, Duration start = {}, Duration gap = {});
  void play(const std::string& port, std::vector<Departure> frames);
  /// Sends one frame now, runs for a millisecond, and returns take().
  Output offer(const std::string& port, const Octets& frame);
  /// Gives the switch these frames in one poll, as a live port does.
  void burst(const std::string& port, const std::vector<Octets>& frames);

  void run_until_idle() { replay_.run(); }
  void run_until(Duration time) { replay_.run_until(Time{time}); }
  void run_for(Duration span) { run_until(now() + span); }
  void set_link(const std::string& port, bool up) { node().set_link(id_of(port), up, replay_.now()); }

  /// What has left since the last call.
  Output take();
  /// All that has ever left the port.
  const std::vector<Departure>& departures(const std::string& port) { return departures_[id_of(port)]; }

  Drops drops();
  SwitchReport report() { return node().report(replay_.now()); }
  PriorityCounters counters(const std::string& port, Priority priority);
  PriorityState state(const std::string& port, Priority priority);
  Duration now() const { return replay_.now().time_since_epoch(); }
  VirtualSwitch& node() { return replay_.node(); }

 private:
  PortId id_of(const std::string& port);
  void audit();

  HeapPool pool_;
  Replay replay_;
  std::vector<std::vector<Departure>> departures_;
  std::vector<std::size_t> taken_;
  std::int64_t offered_ = 0;
};

/// For stories that must go the same way on one shard and on two. Neighbouring ports fall to different shards.
class OnShards : public testing::TestWithParam<std::size_t> {
 protected:
  static Bench bench_of(const std::string& yaml, BenchOptions options = {}) {
    options.deployment.shards = GetParam();
    return Bench{yaml, options};
  }
};

inline auto one_and_two() { return testing::Values(std::size_t{1}, std::size_t{2}); }

std::string fixture(const std::string& name);
std::vector<Octets> frames_in(const std::string& capture);

}  // namespace weft::test
