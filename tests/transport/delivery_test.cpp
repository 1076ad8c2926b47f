// Whatever the cable does, each message arrives once, whole and in order, or its queue pair says why not.
#include <gtest/gtest.h>

#include "base/random.hpp"
#include "tests/transport/nic_rig.hpp"
#include "transport/dcqcn/scheme.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using roce::Operation;
using roce::Status;

constexpr std::uint32_t message_count = 24;
constexpr std::uint32_t slot_size = 2048;
// Each message has a slot in each of these areas, so that none overwrites another.
constexpr std::uint64_t originals = 0;
constexpr std::uint64_t arrivals = 0x1'0000;
constexpr std::uint64_t results = 0x2'0000;
constexpr std::uint64_t counter = 0x3'0000;

/// The messages from one end of a connection to the other.
class Stream {
 public:
  Stream(RoceHost& from, RoceHost& to, nic::QpNumber qp, Random& random) : from_{from}, to_{to}, qp_{qp} {
    for (std::uint64_t place = 0; place < message_count * slot_size; place += 8) {
      store(&from.ram.bytes[originals + place], random.next());
    }
    for (std::uint64_t id = 0; id < message_count; ++id) {
      constexpr std::array operations{Operation::send, Operation::write, Operation::read, Operation::fetch_add};
      const Operation operation = operations[random.next() % operations.size()];
      const auto length = static_cast<std::uint32_t>(random.chance({0.1}) ? 0 : random.next() % slot_size);
      const std::uint64_t slot = id * slot_size;
      roce::SendRequest work{id, operation, {extent(originals + slot, length)}, arrivals + slot, Ram::open_key};
      if (operation == Operation::read) {
        work.local = {extent(results + slot, length)};
        work.remote_address = originals + slot;
      } else if (operation == Operation::fetch_add) {
        work = {id, operation, {extent(results + slot, 8)}, counter, Ram::open_key, {}, 1};
      } else if (random.chance({0.5})) {
        work.immediate = id;
      }
      work.fenced = random.chance({0.1});
      if (operation == Operation::send || work.immediate) buffers_.push_back(id);
      messages_.push_back(work);
      from.nic.post_send(qp, work, {});
    }
  }

  void post_next_buffer(Time now) {
    if (buffers_posted_ == buffers_.size()) return;
    const std::uint64_t id = buffers_[buffers_posted_++];
    to_.nic.post_receive(qp_, {id, {extent(arrivals + id * slot_size, slot_size)}}, now);
  }

  /// Returns whether every message got through.
  bool check() const {
    const std::size_t done = check_sender();
    std::size_t received = 0;
    for (const roce::Completion& completion : to_.completions) {
      if (completion.operation < Operation::receive || completion.status == Status::flushed) continue;
      EXPECT_EQ(completion.status, Status::success);
      EXPECT_EQ(completion.id, buffers_.at(received++));
      const roce::SendRequest& work = messages_.at(completion.id);
      EXPECT_EQ(completion.length, work.local[0].length);
      EXPECT_EQ(completion.immediate, work.immediate);
      check_content(work);
    }
    EXPECT_GE(received, std::ranges::count_if(buffers_, [&](std::uint64_t id) { return id < done; }));
    const auto atomics = std::ranges::count(messages_, Operation::fetch_add, &roce::SendRequest::operation);
    EXPECT_LE(to_.ram.word(counter), atomics);
    return done == message_count;
  }

 private:
  /// Returns how many messages succeeded.
  std::size_t check_sender() const {
    std::size_t completed = 0;
    std::size_t done = 0;
    std::uint64_t atomics = 0;
    for (const roce::Completion& completion : from_.completions) {
      if (completion.operation >= Operation::receive) continue;
      EXPECT_EQ(completion.id, completed);
      const roce::SendRequest& work = messages_.at(completed);
      if (completed++ > done) {
        EXPECT_EQ(completion.status, Status::flushed);
      } else if (completion.status != Status::success) {
        EXPECT_EQ(completion.status, Status::retry_exceeded);
      } else {
        ++done;
        if (work.operation == Operation::fetch_add) {
          EXPECT_EQ(from_.ram.word(work.local[0].address), atomics++);
        } else {
          check_content(work);
        }
      }
    }
    EXPECT_EQ(completed, message_count);
    EXPECT_EQ(from_.errors, std::vector(done == message_count ? 0 : 1, Status::retry_exceeded));
    return done;
  }

  void check_content(const roce::SendRequest& work) const {
    EXPECT_EQ(from_.ram.at(work.local), to_.ram.bytes.slice(work.remote_address, work.local[0].length)) << work.id;
  }

  RoceHost& from_;
  RoceHost& to_;
  nic::QpNumber qp_;
  std::vector<roce::SendRequest> messages_;
  std::vector<std::uint64_t> buffers_;  // the ids of the messages that take one
  std::size_t buffers_posted_ = 0;
};

/// Returns whether all messages got through, both ways.
bool exchange(std::uint64_t seed, Probability loss, Duration reorder_wait = {}) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  static const dcqcn::Scheme scheme{dcqcn::Parameters::defaults(dcqcn::Variant::nvidia, NicPair::speed)};
  Random random{seed};
  NicPair pair{random.chance({0.5}) ? &scheme : nullptr};
  pair.family = random.chance({0.5}) ? Family::ipv4 : Family::ipv6;
  pair.settings = {.mtu = 256U << random.next() % 3,
                   .timeout = 2ms,
                   .rnr_timer = 1,
                   .ack_every = static_cast<std::uint16_t>(1 + random.next() % 8),
                   .reads_in_flight = static_cast<std::uint8_t>(1 + random.next() % 4),
                   .reorder_wait = reorder_wait};
  pair.settings.reads_served = pair.settings.reads_in_flight;
  pair.to_server = pair.to_client = [&](RoceFrame& frame) {
    if (random.chance({0.01})) frame.mark();
    std::vector<Duration> delays(random.chance({0.05}) ? 2 : 1);
    for (Duration& delay : delays) delay = Duration{random.chance({0.05}) ? random.next() % 20'000 : 0};
    // Half of the losses are corruption, of the ICRC itself.
    if (random.chance({loss.value / 2})) frame.head[frame.size - 3] ^= 1;
    if (random.chance({loss.value / 2})) delays.clear();
    return delays;
  };
  const auto near_the_wrap = [&] { return roce::Psn{} - static_cast<std::int64_t>(random.next() % 100); };
  const nic::QpNumber qp = pair.connect({.path = {}, .first_sent = near_the_wrap(), .first_expected = near_the_wrap()});
  std::array streams{Stream{pair.client, pair.server, qp, random}, Stream{pair.server, pair.client, qp, random}};
  for (std::uint32_t i = 0; i < message_count; ++i) {
    for (Stream& stream : streams) stream.post_next_buffer(pair.now);
    pair.run_for(Duration{random.next() % 10'000});
  }
  pair.run();
  const bool forward = streams[0].check();
  return streams[1].check() && forward;
}

TEST(RoceDelivery, SurvivesLightLossWithDuplicationAndReordering) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) EXPECT_TRUE(exchange(seed, {0.03})) << seed;
}

TEST(RoceDelivery, AcceptingPacketsOutOfOrderKeepsEveryPromise) {
  for (std::uint64_t seed = 0; seed < 40; ++seed)
    EXPECT_TRUE(exchange(seed, {0.03}, seed % 2 == 0 ? 5us : 50us)) << seed;
}

TEST(RoceDelivery, APacketThatIsOnlyLateIsNotSentAgainAndALostOneIsAfterTheWait) {
  for (const roce::Operation operation : {roce::Operation::write, roce::Operation::read}) {
    for (const bool lost : {false, true}) {
      NicPair pair;
      pair.settings.reorder_wait = 50us;
      (operation == roce::Operation::read ? pair.to_client : pair.to_server) = [=, seen = 0](RoceFrame&) mutable {
        if (seen++ != 2) return std::vector{Duration{}};
        return lost ? std::vector<Duration>{} : std::vector<Duration>{40us};
      };
      const nic::QpNumber qp = pair.connect();
      pair.post(qp, request(operation, 10'000));
      pair.run();
      EXPECT_EQ(pair.client.statuses(), std::vector{roce::Status::success});
      EXPECT_EQ(pair.client.nic.counters(qp).retransmits > 0, lost);
      EXPECT_LT(pair.client.last_completion, Time{lost ? 56us : 44us});
    }
  }
}

TEST(RoceDelivery, UnderAnyLastingFaultAllWorkEndsAndBothEndsFallQuiet) {
  using roce::Operation;
  std::map<roce::Status, int> outcomes;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed};
    // From some frame on, loses one kind of frame for ever.
    const auto lasting_fault = [&]() -> NicPair::Meddler {
      return [victims = random.next() % 6, salt = random.next(), spared = random.next() % 8,
              seen = std::uint64_t{0}](RoceFrame& frame) mutable {
        const std::array is_victim{false,
                                   true,
                                   frame.payload_size == 1024,
                                   mix(frame.headers.psn.value(), salt) % 4 == 0,
                                   frame.headers.traits().has(roce::Traits::last),
                                   seen % 2 == 0};
        return seen++ >= spared && is_victim.at(victims) ? std::vector<Duration>{} : std::vector{Duration{}};
      };
    };
    NicPair pair;
    pair.settings.timeout = 1ms;
    pair.settings.rnr_retries = 6;
    pair.settings.reorder_wait = seed % 2 == 0 ? 0us : 50us;
    pair.to_server = lasting_fault();
    pair.to_client = lasting_fault();
    const nic::QpNumber qp = pair.connect();
    pair.post_buffer(qp, {extent(0, 4000)});
    for (int message = 0; message < 4; ++message) {
      const auto operation = static_cast<Operation>(random.next() % 5);
      pair.post(qp, request(operation, operation > Operation::read ? 8 : random.next() % 4000));
    }
    pair.run_for(1s);
    ASSERT_EQ(pair.client.statuses().size(), 4);
    for (const roce::Status status : pair.client.statuses()) ++outcomes[status];
    ASSERT_EQ(std::min(pair.client.nic.next_deadline(), pair.server.nic.next_deadline()), never);
  }
  for (const roce::Status status :
       {roce::Status::success, roce::Status::retry_exceeded, roce::Status::rnr_retry_exceeded}) {
    EXPECT_GT(outcomes[status], 0);
  }
}

TEST(RoceDelivery, UnderHeavyLossEitherDeliversOrRunsOutOfRetries) {
  constexpr int runs = 40;
  int delivered = 0;
  for (int seed = 0; seed < runs; ++seed) delivered += exchange(1000 + seed, {0.3}) ? 1 : 0;
  EXPECT_GT(delivered, 0);
  EXPECT_LT(delivered, runs);
}

}  // namespace
}  // namespace weft::test
