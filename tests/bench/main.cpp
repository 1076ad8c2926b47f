// Closed-loop load for a switch that serves two vhost-user sockets. README.md has the address plan.

#include <algorithm>
#include <bitset>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "options.hpp"
#include "script.hpp"
#include "stream.hpp"

namespace vhost_load {

namespace {

using namespace std::chrono_literals;

/// Sends every flow until one pass arrives whole, so that the switch has resolved ARP and seen each source MAC.
template <typename... Streams>
void teach_addresses(Streams&... streams) {
  const std::uint64_t flows = std::max({streams.pattern().flows()...});
  const Clock::time_point give_up = Clock::now() + 10s;
  Tally pass;
  while (Clock::now() < give_up) {
    pass = run({give_up - Clock::now(), 2 * burst_size, flows}, streams...);
    if (pass.sent >= flows * sizeof...(streams) && pass.delivered >= pass.sent) return;
  }
  throw std::runtime_error{"the switch did not forward every flow within 10 s (last pass: " +
                           std::to_string(pass.sent) + " sent, " + std::to_string(pass.delivered) + " delivered, " +
                           std::to_string(pass.malformed) + " malformed); check its addresses and MTU"};
}

struct Result {
  Tally warmup;
  Tally measured;
  double mean_size = 0;
  std::uint64_t teaching_sent = 0;
  std::bitset<256> next_hops;  // by the last octet of their MAC addresses
};

void print_percentiles(std::vector<Clock::duration> times) {
  std::ranges::sort(times);
  for (const unsigned percent : {50, 99}) {
    std::printf(R"("p%u_us":%.3f,)", percent, Microseconds{times[times.size() * percent / 100]}.count());
  }
}

void print_next_hops(const std::bitset<256>& seen) {
  std::string list;
  for (std::size_t octet = 0; octet < seen.size(); ++octet) {
    if (seen[octet]) list += (list.empty() ? "" : ",") + std::to_string(octet);
  }
  std::printf(R"("next_hops":[%s],)", list.c_str());
}

void print_result(const Options& options, const Result& result) {
  const Tally& tally = result.measured;
  const double seconds = Seconds{tally.elapsed}.count();
  const double frames_per_second = static_cast<double>(tally.delivered) / seconds;
  const auto lost = static_cast<std::int64_t>(tally.sent - tally.delivered);  // negative if frames were duplicated
  std::printf(R"({"case":"%s","size":%u,"flows":%u,"dscp":%u,"ecn":%u,"window":%u,"seconds":%.3f,)",
              options.case_name.c_str(), options.frame_size, options.flows, options.dscp, options.ecn, options.window,
              seconds);
  std::printf(R"("mpps":%.3f,"gbps":%.3f,"sent":%ju,"lost":%jd,"malformed":%ju,)", frames_per_second / 1e6,
              frames_per_second * result.mean_size * 8 / 1e9, tally.sent, lost, tally.malformed);
  if (!tally.round_trips.empty()) print_percentiles(tally.round_trips);
  if (options.test_case == Case::mix) print_next_hops(result.next_hops);
  std::printf(R"("teaching_sent":%ju,"warmup_sent":%ju,)", result.teaching_sent, result.warmup.sent);
  std::printf(R"("checked":%ju,"ce_marked":%ju,"stray":%ju,"generator_idle":%.2f})"
              "\n",
              tally.checked, tally.ce_marked, tally.stray, Seconds{tally.idle}.count() / seconds);
}

/// Warms up and measures. `run_for(duration)` gives a Tally.
Result take_turns(const Options& options, auto run_for) {
  Result result;
  result.warmup = run_for(options.warmup);
  if (options.turns == 0) result.measured = run_for(options.duration);
  for (unsigned turn = 0; turn < options.turns; ++turn) {
    std::raise(SIGSTOP);
    result.warmup += run_for(10ms);  // another switch has had the caches
    result.measured += run_for(options.duration / options.turns);
  }
  return result;
}

Result measure_both_ways(const Options& options, Port& a, Port& b) {
  Stream a_to_b{"a_to_b", a, b, Script{"a", "b", options}, 1};
  Stream b_to_a{"b_to_a", b, a, Script{"b", "a", options}, 1};
  teach_addresses(a_to_b, b_to_a);
  // The last pass had a frame of every flow, and each was checked.
  if (const std::uint64_t wrong = a_to_b.tally().malformed + b_to_a.tally().malformed; wrong > 0) {
    throw std::runtime_error{"in one pass over the flows, " + std::to_string(wrong) + " frames came out wrong (" +
                             std::to_string(a_to_b.tally().malformed) + " of them on b)"};
  }
  const std::uint64_t teaching_sent = a_to_b.sent_in_all() + b_to_a.sent_in_all();
  a_to_b.check_one_in(options.check_every);
  b_to_a.check_one_in(options.check_every);
  Result result = take_turns(options, [&](Seconds time) { return run({time, options.window}, a_to_b, b_to_a); });
  result.teaching_sent = teaching_sent;
  result.mean_size = (a_to_b.pattern().mean_size() + b_to_a.pattern().mean_size()) / 2;
  result.next_hops = a_to_b.pattern().next_hops_seen();
  return result;
}

Result measure_one_way(const Options& options, Port& a, Port& b) {
  const Side side_a{hosts_on_a, Framing::plain};
  const bool tunnelled = options.test_case == Case::encap || options.test_case == Case::decap;
  const Side side_b{hosts_on_b, tunnelled ? Framing::vxlan : Framing::plain};
  Stream a_to_b{"a_to_b", a, b, Pattern{side_a, side_b, options}, options.check_every};
  Stream b_to_a{"b_to_a", b, a, Pattern{side_b, side_a, options}, options.check_every};
  Stream<Pattern>& load = options.test_case == Case::decap ? b_to_a : a_to_b;
  Stream<Pattern>& reverse = options.test_case == Case::decap ? a_to_b : b_to_a;

  const auto teach = [&] {
    if (options.test_case != Case::route) teach_addresses(reverse);
    teach_addresses(load);
  };
  teach();
  while (!options.teach_until.empty() && !std::filesystem::exists(options.teach_until)) {
    std::this_thread::sleep_for(10ms);
    teach();
  }
  std::optional<Notifier> notifier;
  if (options.cnp_every > 0) {
    load.report_deliveries_to(notifier.emplace(b, options));
    notifier->notify_every_flow();
  }
  const std::uint64_t teaching_sent = load.sent_in_all();
  load.use_flow_windows(options.flow_window);
  Result result = take_turns(options, [&](Seconds time) {
    return options.ping_every.count() > 0 ? load.ping(time, options.ping_every) : run({time, options.window}, load);
  });
  result.teaching_sent = teaching_sent;
  result.mean_size = options.frame_size;
  return result;
}

Result measure(const Options& options) {
  const Runtime runtime{options.core};
  Port a{"a", options};
  Port b{"b", options};
  return options.test_case == Case::mix ? measure_both_ways(options, a, b) : measure_one_way(options, a, b);
}

}  // namespace

}  // namespace vhost_load

int main(int argc, char** argv) {
  using namespace vhost_load;
  try {
    const Options options = parse_options({argv + 1, argv + argc});
    const Result result = measure(options);
    print_result(options, result);
    return result.measured.delivered > 0 && result.measured.malformed == 0 ? 0 : 1;
  } catch (const UsageError& error) {
    std::fprintf(stderr, "vhost-load: %s\n%s", error.what(), usage);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "vhost-load: %s\n", error.what());
    return 1;
  }
}
