// Closed-loop load for a switch that serves two vhost-user sockets. README.md has the address plan.

#include <algorithm>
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
#include "stream.hpp"

namespace vhost_load {

namespace {

using namespace std::chrono_literals;

/// Sends every flow until one pass arrives whole, so that the switch has resolved ARP and seen each source MAC.
void teach_addresses(Stream& stream) {
  const Clock::time_point give_up = Clock::now() + 10s;
  Tally pass;
  while (Clock::now() < give_up) {
    pass = stream.run(give_up - Clock::now(), 2 * burst_size, stream.pattern().flows());
    if (pass.sent >= stream.pattern().flows() && pass.delivered >= pass.sent) return;
  }
  throw std::runtime_error{"the switch did not forward every flow within 10 s (last pass: " +
                           std::to_string(pass.sent) + " sent, " + std::to_string(pass.delivered) + " delivered, " +
                           std::to_string(pass.malformed) + " malformed); check its addresses and MTU"};
}

struct Result {
  Tally warmup;
  Tally measured;
};

void print_percentiles(std::vector<Clock::duration> times) {
  std::ranges::sort(times);
  for (const unsigned percent : {50, 99}) {
    std::printf(R"("p%u_us":%.3f,)", percent, Microseconds{times[times.size() * percent / 100]}.count());
  }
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
              frames_per_second * options.frame_size * 8 / 1e9, tally.sent, lost, tally.malformed);
  if (!tally.round_trips.empty()) print_percentiles(tally.round_trips);
  std::printf(R"("warmup_sent":%ju,)", result.warmup.sent);
  std::printf(R"("checked":%ju,"ce_marked":%ju,"stray":%ju,"generator_idle":%.2f})"
              "\n",
              tally.checked, tally.ce_marked, tally.stray, Seconds{tally.idle}.count() / seconds);
}

Result measure(const Options& options) {
  const Runtime runtime{options.core};
  Port a{"a", options};
  Port b{"b", options};
  const Side side_a{hosts_on_a, Framing::plain};
  const bool tunnelled = options.test_case == Case::encap || options.test_case == Case::decap;
  const Side side_b{hosts_on_b, tunnelled ? Framing::vxlan : Framing::plain};
  Stream a_to_b{"a_to_b", a, b, Pattern{side_a, side_b, options}, options.check_every};
  Stream b_to_a{"b_to_a", b, a, Pattern{side_b, side_a, options}, options.check_every};
  Stream& load = options.test_case == Case::decap ? b_to_a : a_to_b;
  Stream& reverse = options.test_case == Case::decap ? a_to_b : b_to_a;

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
  const auto run = [&](Seconds duration) {
    return options.ping_every.count() > 0 ? load.ping(duration, options.ping_every)
                                          : load.run(duration, options.window);
  };
  Result result{.warmup = run(options.warmup), .measured = {}};
  if (options.turns == 0) result.measured = run(options.duration);
  for (unsigned turn = 0; turn < options.turns; ++turn) {
    std::raise(SIGSTOP);
    result.warmup += run(10ms);  // another switch has had the caches
    result.measured += run(options.duration / options.turns);
  }
  return result;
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
