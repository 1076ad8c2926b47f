// A port whose queues are sliced among the shards behaves as one port.
#include <barrier>
#include <mutex>
#include <thread>

#include "qos/traffic_manager.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

constexpr TimingSlack workers_slack{.idle_credit = 200us, .catch_up = 10ms, .reaction = 1ms};

struct Sender {
  PortId port = 0;  // port n belongs to shard n modulo the number of shards
  Priority priority = 3;
  std::size_t size = 1514;

  std::uint32_t sent = 0;
  std::uint32_t arrived = 0;
  std::uint32_t out_of_order = 0;
  double line_bytes = 0;  // of those that arrived while it was sending
};

/// Workers that poll as live ones do, a burst at a time, but by a clock that each poll moves on. Every sender keeps the
/// last port congested, and obeys pauses.
class PolledShards {
 public:
  static constexpr unsigned ports = 8;
  static constexpr PortId out = ports - 1;

  /// The device of the last port takes frames at `device_rate`.
  PolledShards(std::size_t shards, const std::vector<std::string>& settings, std::vector<Sender> all, Rate device_rate)
      : senders{std::move(all)},
        plan_{plan_of(star(ports, "mtu: 9000"), settings, {.shards = shards, .slack = workers_slack}).layout.qos},
        exchange_{plan_},
        device_{device_rate} {
    for (std::size_t shard = 0; shard < shards; ++shard) workers_.emplace_back(plan_, shard, exchange_);
    for (const Sender& sender : senders) frames_.push_back(frame_of({.from = 1, .to = 2, .size = sender.size}));
  }

  /// Runs the workers in an order that the dice choose, or else on threads. These poll all at once, and then wait for
  /// each other, since one that the kernel kept off its core would have nothing queued, and so no share.
  void send_until(Duration end, bool threaded, Dice& dice) {
    const auto is_due = [&] { return clock_.load() < end.count(); };
    bool goes_on = threaded;
    std::barrier round{std::ssize(workers_), [&]() noexcept { goes_on = is_due(); }};
    std::vector<std::jthread> threads;
    for (std::size_t shard = 0; threaded && shard < workers_.size(); ++shard) {
      threads.emplace_back([&, shard] {
        for (; goes_on; round.arrive_and_wait()) poll(shard, true);
      });
    }
    while (!threaded && is_due()) poll(dice.below(workers_.size()), true);
  }

  void drain() {
    const auto is_done = [](const Sender& sender) { return sender.arrived == sender.sent; };
    for (std::size_t turn = 0; turn < 1'000'000 && !std::ranges::all_of(senders, is_done); ++turn)
      poll(turn % workers_.size(), false);
  }

  double line_bytes() const {
    double sum = 0;
    for (const Sender& sender : senders) sum += sender.line_bytes;
    return sum;
  }

  std::vector<Sender> senders;

 private:
  struct Worker {
    Worker(const QosPlan& plan, std::size_t shard, ShardExchange& exchange)
        : traffic{plan, static_cast<ShardId>(shard), exchange, pool} {}

    HeapPool pool;
    TrafficManager traffic;
    Burst unsent;
  };

  static constexpr std::size_t label_at = 48;

  void poll(std::size_t shard, bool is_sending) {
    Worker& worker = workers_[shard];
    const Time now{Duration{clock_ += 1000}};
    for (std::uint32_t index = 0; index < senders.size() && is_sending; ++index) {
      Sender& sender = senders[index];
      if (!worker.traffic.owns(sender.port) || worker.traffic.buffer().pausing(sender.port).has(sender.priority))
        continue;
      for (std::size_t count = 0; count < Burst::capacity; ++count) {
        Packet packet = worker.pool.copy_of(frames_[index]);
        store(packet.data() + label_at, std::array{index, sender.sent++});
        worker.traffic.enqueue(std::move(packet), out,
                               {sender.port, sender.priority, false, static_cast<std::uint16_t>(sender.size)}, now);
      }
      worker.traffic.end_burst(now);
    }
    worker.traffic.port(out).transmit(now, worker.unsent);
    worker.traffic.exchange(now);

    const std::scoped_lock lock{device_mutex_};
    while (!worker.unsent.empty() && device_.free_at() <= now) {
      Burst first;
      first.take_from(worker.unsent, 1);
      first.drain([&](const Packet& packet) {
        const auto [index, number] = load<std::array<std::uint32_t, 2>>(packet.data() + label_at);
        Sender& sender = senders[index];
        sender.out_of_order += number != sender.arrived++ ? 1 : 0;
        sender.line_bytes += is_sending ? static_cast<double>(wire_size(packet.size()).count) : 0;
        device_.occupy(packet.size(), now - 20us);
      });
    }
  }

  QosPlan plan_;
  ShardExchange exchange_;
  std::deque<Worker> workers_;
  std::vector<Octets> frames_;
  std::atomic<std::int64_t> clock_ = 0;
  std::mutex device_mutex_;
  Shaper device_;
};

struct Polling {
  std::size_t shards;
  bool threaded;
  bool is_shaped;  // otherwise the port has no speed, and its device is what is slow
};

class Slices : public testing::TestWithParam<Polling> {
 protected:
  /// Returns each sender's share of the link.
  static std::vector<double> shares_of(std::vector<Sender> senders, std::vector<std::string> settings) {
    const auto [shards, threaded, is_shaped] = GetParam();
    constexpr Duration start = 5ms;
    constexpr Duration span = 40ms;
    settings.insert(settings.end(), {"qos.watchdog=false", "qos.priorities.3.xoff=400KB"});
    if (is_shaped) settings.emplace_back("ports.p8.speed=10G");
    PolledShards workers{shards, settings, std::move(senders), is_shaped ? gbps(800) : gbps(10)};
    Dice dice{first_seed(shards, 1)};
    // Frames that find the port clear pass without regard to weights, so the start is not counted.
    workers.send_until(start, threaded, dice);
    for (Sender& sender : workers.senders) sender.line_bytes = 0;
    workers.send_until(start + span, threaded, dice);
    workers.drain();

    const double use = workers.line_bytes() / static_cast<double>((gbps(10) * span).count);
    EXPECT_LT(use, 1.01);
    EXPECT_GT(use, 0.99);
    std::vector<double> shares;
    for (const Sender& sender : workers.senders) {
      EXPECT_EQ(sender.arrived, sender.sent);
      EXPECT_EQ(sender.out_of_order, 0U);
      shares.push_back(sender.line_bytes / workers.line_bytes());
    }
    return shares;
  }

  /// Threads meet at the arbiter and the device in an order that no seed fixes.
  static auto is_near(double share) { return testing::DoubleNear(share, GetParam().threaded ? 0.04 : 0.015); }
};

INSTANTIATE_TEST_SUITE_P(Polled, Slices,
                         testing::Values(Polling{1, false, true}, Polling{2, false, true}, Polling{4, false, true},
                                         Polling{1, false, false}, Polling{2, false, false}, Polling{4, false, false},
                                         Polling{2, true, true}, Polling{4, true, false}));

TEST_P(Slices, WeightsHoldBetweenPrioritiesOnDifferentShards) {
  EXPECT_THAT(
      shares_of({{0, 1, 200}, {1, 2, 9000}, {2, 3, 1514}},
                {"qos.priorities.1={dscp: [8], pfc: true, weight: 10, xoff: 400KB}",
                 "qos.priorities.2={dscp: [16], pfc: true, weight: 30, xoff: 400KB}", "qos.priorities.3.weight=60"}),
      testing::ElementsAre(is_near(0.1), is_near(0.3), is_near(0.6)));
}

TEST_P(Slices, AStrictPriorityOnOneShardStopsTheOthers) {
  EXPECT_THAT(shares_of({{0, 3}, {1, 5}}, {"qos.priorities.5={dscp: [40], pfc: true, strict: true, xoff: 400KB}"}),
              testing::ElementsAre(is_near(0), is_near(1)));
}

TEST_P(Slices, SendersShareAQueueEquallyHoweverTheyFallToShards) {
  EXPECT_THAT(shares_of({{0}, {2}, {4}, {1}}, {}), testing::Each(is_near(0.25)));
}

const BenchOptions two_shards{.deployment = {.shards = 2}};

TEST(SlicedPort, NoFrameChangesShards) {
  const QosPlan plan = plan_of(star(2, "speed: 1G"), {}, {.shards = 2}).layout.qos;
  HeapPool pool;
  ShardExchange exchange{plan};
  TrafficManager other{plan, 0, exchange, pool};
  for (int frame = 0; frame < 3; ++frame) other.enqueue(pool.copy_of(Octets(101)), 1, {0, 3, false, 101}, Time{});
  other.end_burst({});
  Burst sent;
  for (Time now{}; now <= Time{2us}; now += 1us) other.port(1).transmit(now, sent);
  EXPECT_EQ(sent.size(), 3U);
  EXPECT_FALSE(other.has_unsent());
}

TEST(SlicedPort, MarksByWhatAllItsSlicesHold) {
  BenchOptions options = two_shards;
  options.settings = {"qos.priorities.3.ecn={min: 100KB, max: 100KB}"};
  Bench bench{star(3, "speed: 10G"), options};
  bench.stream("p3", pause_frame(station(3), priority_3, 2000), 1);
  for (const unsigned from : {1, 2}) bench.stream(port_of(from), frame_of({from, 3, roce_dscp, 1000}), 80, 1us);
  bench.run_until_idle();
  // Neither slice ever holds 100KB. Of the 160 frames, 59 leave with more than that behind them.
  EXPECT_NEAR(bench.counters("p3", 3).ecn_marked, 59, 1);
  EXPECT_EQ(bench.counters("p3", 3).peak_queue, kilobytes(160));
}

TEST(SlicedPort, ALossyQueueHasOneLimitForAllItsSlices) {
  std::vector<double> peaks;
  for (const std::size_t shards : {1, 2}) {
    Bench bench{star(3, "speed: 10G"), {.settings = {"ports.p3.speed=1G"}, .deployment = {.shards = shards}}};
    for (const unsigned from : {1, 2}) bench.stream(port_of(from), frame_of({from, 3, 0}), 2000);
    bench.run_until_idle();
    EXPECT_GT(bench.drops()["queue_full"], 0U);
    peaks.push_back(static_cast<double>(bench.counters("p3", 0).peak_queue.count));
  }
  EXPECT_NEAR(peaks[1], peaks[0], 0.02 * peaks[0]);
}

TEST(SlicedPort, ItsFramesKeepTheirOrderWhenAFeatureEndsTheSlices) {
  const std::string yaml = star(2, "speed: 10G");
  Bench bench{yaml, {.settings = {"ports.p2.speed=1G"}, .deployment = {.shards = 2}}};
  std::vector<Departure> frames;
  frames.reserve(300);
  for (std::size_t number = 0; number < 300; ++number)
    frames.push_back({0us, frame_of({1, 2, roce_dscp, 500 + number})});
  bench.play("p1", frames);
  for (const char* dcqcn : {"true", "false"}) {
    bench.run_for(60us);
    ASSERT_GT(bench.state("p2", 3).queue, Bytes{});
    reconfigure(bench.node(), yaml, {"ports.p2.speed=1G", std::string{"ports.p2.dcqcn="} + dcqcn}, Time{bench.now()});
    EXPECT_FALSE(bench.node().plan().layout.qos.ports[1].is_sliced);
  }
  bench.run_until_idle();
  ASSERT_THAT(bench.departures("p2"), testing::SizeIs(frames.size()));
  for (std::size_t number = 0; number < frames.size(); ++number)
    ASSERT_EQ(bench.departures("p2")[number].frame.size(), 500 + number);
}

TEST(SlicedPort, AnOwnerThatStartsLastCountsAWaitFromItsFirstPoll) {
  const QosPlan plan = plan_of(star(2, "mtu: 1500"), {}, {.shards = 2}).layout.qos;
  const Time now{10s};
  HeapPool pool;
  ShardExchange exchange{plan};
  TrafficManager other{plan, 0, exchange, pool};
  for (int frame = 0; frame < 500; ++frame) other.enqueue(pool.copy_of(Octets(64)), 1, {0, 3, false, 64}, now);
  other.end_burst(now);
  Burst unsent;
  for (int call = 0; call < 2; ++call) other.port(1).transmit(now, unsent);

  TrafficManager owner{plan, 1, exchange, pool};
  Burst nothing;
  for (const Duration later : {0ms, 1ms}) owner.port(1).transmit(now + later, nothing);
  EXPECT_EQ(owner.counters(1).priorities[3].watchdog_trips, 0U);
  owner.port(1).transmit(now + 10s, nothing);
  EXPECT_EQ(owner.counters(1).priorities[3].watchdog_trips, 1U);
}

TEST(SlicedPort, TheWatchdogTripsOnADeviceThatHasHungAndNotOnOneThatIsSlow) {
  for (const bool has_hung : {false, true}) {
    const QosPlan plan =
        plan_of(star(2, "mtu: 1500"), {"qos.watchdog={detect: 1ms, restore: 1s}"}, {.shards = 2}).layout.qos;
    HeapPool pool;
    ShardExchange exchange{plan};
    TrafficManager other{plan, 0, exchange, pool};
    TrafficManager owner{plan, 1, exchange, pool};
    for (int frame = 0; frame < 500; ++frame) other.enqueue(pool.copy_of(Octets(64)), 1, {0, 3, false, 64}, Time{});
    other.end_burst({});
    Burst unsent;
    Burst nothing;
    for (Time now{}; now < Time{5ms}; now += 10us) {
      if (!has_hung && now.time_since_epoch() % 300us == 290us) unsent.free_front(1);
      for (int call = 0; call < 2; ++call) other.port(1).transmit(now, unsent);
      if (owner.port(1).next_deadline() <= now) owner.port(1).transmit(now, nothing);
    }
    EXPECT_EQ(owner.counters(1).priorities[3].watchdog_trips, has_hung ? 1U : 0U);
    EXPECT_EQ(other.counters(1).drops[Drop::pfc_watchdog] > 0, has_hung);
  }
}

}  // namespace
}  // namespace weft::test
