#include "tests/support/bench.hpp"

#include <functional>

#include "config/document.hpp"
#include "config/numbering.hpp"
#include "config/switch_file.hpp"
#include "mgmt/capture/capture.hpp"

namespace weft {

void PrintTo(Bytes size, std::ostream* out) { *out << size.count << " bytes"; }

}  // namespace weft

namespace weft::test {
namespace {

class Script final : public FrameSource {
 public:
  Script(std::size_t count, std::function<Departure(std::size_t)> frame_at)
      : count_{count}, frame_at_{std::move(frame_at)} {}

  std::optional<TimedFrame> next() override {
    if (given_ == count_) return std::nullopt;
    Departure departure = frame_at_(given_++);
    return TimedFrame{Time{departure.time}, std::move(departure.frame)};
  }

 private:
  std::size_t count_;
  std::size_t given_ = 0;
  std::function<Departure(std::size_t)> frame_at_;
};

SwitchConfig config_of(const std::string& yaml, const std::vector<std::string>& settings) {
  Setting document = parse_document(yaml, "test.yaml");
  for (const std::string& assignment : settings) apply_override(document, assignment);
  return read_switch_config(document);
}

}  // namespace

SwitchPlan plan_of(const std::string& yaml, const std::vector<std::string>& settings, const Deployment& deployment) {
  return plan_switch(config_of(yaml, settings), deployment);
}

void reconfigure(VirtualSwitch& node, const std::string& yaml, const std::vector<std::string>& settings, Time now) {
  SwitchConfig config = config_of(yaml, settings);
  keep_numbers(config, node.plan().config);
  check_room_for_vteps(config, node.controller().vteps().ids());
  node.reconfigure(plan_change(std::move(config), node.plan()), now);
}

Bytes smallest_buffer(const std::string& yaml, std::vector<std::string> settings, const Deployment& deployment) {
  settings.emplace_back("qos.buffer=1KB");
  try {
    plan_of(yaml, settings, deployment);
  } catch (const InputError& error) {
    const std::string message = error.what();
    const std::string lead = "at least ";
    if (message.find(lead) == std::string::npos) throw;
    const std::size_t start = message.find(lead) + lead.size();
    return parse_bytes(message.substr(start, message.find(',', start) - start));
  }
  throw std::logic_error{"a buffer of 1KB was accepted"};
}

Bench::Bench(const std::string& yaml, const BenchOptions& options)
    : Bench{plan_of(yaml, options.settings, options.deployment), options.senders} {}

Bench::Bench(SwitchPlan plan, Replay::Senders senders)
    : replay_{std::move(plan), pool_, senders,
              [this](PortId port, Time time, ByteView frame) {
                departures_[port].push_back({time.time_since_epoch(), Octets(frame.begin(), frame.end())});
              }},
      departures_(node().plan().layout.ports.size()),
      taken_(departures_.size()) {}

Bench::~Bench() {
  run_until_idle();
  audit();
}

void Bench::audit() {
  const SwitchReport final_report = report();
  const SwitchTotals& totals = final_report.totals;
  EXPECT_EQ(totals.received, offered_);
  EXPECT_EQ(totals.received + totals.generated + totals.copied, totals.sent + totals.consumed + totals.dropped);
  EXPECT_EQ(totals.in_flight, 0);
  EXPECT_EQ(pool_.outstanding(), 0);

  std::int64_t seen_leaving = 0;
  for (std::size_t port = 0; port < departures_.size(); ++port) {
    seen_leaving += std::ssize(departures_[port]);
    for (const PriorityState& state : final_report.ports[port].states) {
      EXPECT_EQ(state.ingress, Bytes{}) << "port " << port;
      EXPECT_EQ(state.queue, Bytes{}) << "port " << port;
      EXPECT_FALSE(state.pausing || state.paused || state.stormed) << "port " << port;
    }
  }
  EXPECT_EQ(totals.sent, seen_leaving);
}

void Bench::stream(const std::string& port, const Octets& frame, std::size_t count, Duration start, Duration gap) {
  offered_ += static_cast<std::int64_t>(count);
  replay_.add_input(id_of(port), std::make_unique<Script>(count, [=](std::size_t index) {
                      return Departure{start + static_cast<std::int64_t>(index) * gap, frame};
                    }));
}

void Bench::play(const std::string& port, std::vector<Departure> frames) {
  const std::size_t count = frames.size();
  offered_ += static_cast<std::int64_t>(count);
  replay_.add_input(id_of(port), std::make_unique<Script>(
                                     count, [all = std::move(frames)](std::size_t index) { return all[index]; }));
}

Output Bench::offer(const std::string& port, const Octets& frame) {
  stream(port, frame, 1, now());
  run_for(1ms);
  return take();
}

void Bench::burst(const std::string& port, const std::vector<Octets>& frames) {
  Burst packets;
  for (const Octets& frame : frames) packets.push(pool_.copy_of(frame));
  offered_ += std::ssize(frames);
  node().receive(id_of(port), packets, replay_.now());
}

Output Bench::take() {
  Output output;
  for (std::size_t port = 0; port < departures_.size(); ++port) {
    for (std::size_t& next = taken_[port]; next < departures_[port].size(); ++next) {
      output[node().plan().layout.ports[port].name].push_back(departures_[port][next].frame);
    }
  }
  return output;
}

Drops Bench::drops() {
  const DropCounts counts = report().drops;
  Drops named;
  for (const DropReason& reason : drop_reasons) {
    if (counts[reason.drop] > 0) named[std::string{reason.name}] = counts[reason.drop];
  }
  return named;
}

PriorityCounters Bench::counters(const std::string& port, Priority priority) {
  return report().ports[id_of(port)].counters.priorities[priority];
}

PriorityState Bench::state(const std::string& port, Priority priority) {
  return report().ports[id_of(port)].states[priority];
}

PortId Bench::id_of(const std::string& port) { return find_port(node().plan().config, port); }

std::string fixture(const std::string& name) { return WEFT_FIXTURES "/" + name; }

std::vector<Octets> frames_in(const std::string& capture) {
  std::vector<Octets> frames;
  CaptureReader reader{capture};
  while (const auto frame = reader.next()) frames.emplace_back(frame->bytes.begin(), frame->bytes.end());
  return frames;
}

}  // namespace weft::test
