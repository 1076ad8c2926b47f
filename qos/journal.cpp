#include "qos/journal.hpp"

#include "net/flow_hash.hpp"
#include "net/pfc_frame.hpp"
#include "net/trimming.hpp"
#include "qos/headroom.hpp"

namespace weft {
namespace {

/// A burst's first frames all count. After them one in about 16 does, at random so that no pattern hides a flow.
constexpr std::uint32_t frames_counted_in_full = 64;
constexpr std::uint32_t longest_sample_gap = 31;

std::uint64_t flow_of(const Packet& packet) {
  const IpView ip = IpView::in_frame(packet.head());
  // UET sprays one flow over many source ports.
  if (uet::pds_in(ip) != nullptr) return ip.destination().hash(ip.source().hash());
  return flow_hash(packet.head(), ip);
}

/// Metwally's Space-Saving: a new flow takes the place of the smallest.
void count_in(BurstRecord& burst, const Packet& packet, Bytes weight) {
  const std::uint64_t hash = flow_of(packet);
  auto* flow = std::ranges::find(burst.flows, hash, &BurstRecord::Flow::hash);
  if (flow == burst.flows.end()) {
    flow = std::ranges::min_element(burst.flows, {}, &BurstRecord::Flow::rank);
    flow->hash = hash;
    flow->bytes = {};
    flow->first.take_from(packet);
  }
  flow->rank += weight;
  flow->bytes += weight;
  burst.bytes += weight;
}

}  // namespace

Journal::Journal(const QosPlan& plan, ShardExchange& exchange) : on_{plan.operated}, plan_{plan}, exchange_{exchange} {
  if (!on_) return;
  records_.reserve();
  latest_drops_.resize(2 * Records::max_per_kind);
  reconfigure();
}

void Journal::reconfigure() {
  if (!on_) return;
  watches_.resize(plan_.ports.size());
  ports_.resize(plan_.ports.size());
  for (std::size_t id = 0; id < ports_.size(); ++id) {
    const PortProfile& port = plan_.ports[id];
    ports_[id].max_excess = link_headroom(port);
    if (plan_.is_live()) ports_[id].max_excess += reaction_headroom(port, plan_.slack.reaction);
  }
}

void Journal::forget(PortId port) {
  const auto forget_in = [&](auto& recent) {
    for (auto& record : recent.all()) record.port = record.port == port ? former_port : record.port;
  };
  forget_in(records_.bursts);
  forget_in(records_.pauses);
  forget_in(records_.trips);
  forget_in(records_.drops);
  for (PauseRecord& pause : records_.pauses.all()) pause.cause = pause.cause == port ? former_port : pause.cause;
}

void Journal::show(PortId port, Tap::Point point, Burst& burst, std::size_t first, Time now) {
  for (const auto& tap : taps_) {
    burst.for_each([&](const Packet& packet) { tap->see({now, port, point}, packet); }, first);
  }
}

[[gnu::noinline]] void Journal::note_drop(PortId port, Drop reason, const Packet& packet, std::uint64_t frames) {
  for (const auto& tap : taps_) {
    if (packet) tap->see({now_, port, Tap::Point::dropped, reason}, packet);
  }
  std::uint64_t& serial = latest_drops_[pick(mix(port, static_cast<std::uint64_t>(reason)), latest_drops_.size())];
  DropRecord* run = records_.drops.find(serial);
  if (run == nullptr || run->port != port || run->reason != reason || now_ - run->start >= std::chrono::seconds{1}) {
    run = records_.drops.find(serial = records_.drops.add({now_, now_, port, reason}));
    if (packet) run->first.take_from(packet);
  }
  run->end = now_;
  run->frames += frames;
}

[[gnu::noinline]] void Journal::sample(PortId port, Priority priority, const FrameQueue& queue, const Packet& packet,
                                       Bytes depth, Time since) {
  Watch& watch = watches_[port][priority];
  BurstRecord* burst = records_.bursts.find(watch.burst);
  if (burst == nullptr) {
    burst = records_.bursts.find(watch.burst = records_.bursts.add({since, never, port, priority}));
    queue.for_each(frames_counted_in_full, [&](const Packet& earlier) { count_in(*burst, earlier, earlier.bytes()); });
  }
  count_in(*burst, packet, std::int64_t{watch.sample_weight} * packet.bytes());
  exchange_.queue_depth(port, priority).store(depth, std::memory_order_relaxed);
  if (watch.samples < frames_counted_in_full) {
    ++watch.samples;
  } else {
    watch.sample_weight = 1 + static_cast<std::uint32_t>(pick(random_.next(), longest_sample_gap));
  }
  watch.until_sample = watch.sample_weight;
}

void Journal::on_deep(PortId port, Priority priority, const FrameQueue& queue, std::span<const QueuedFrame> run,
                      Bytes depth, Time since) {
  Watch& watch = watches_[port][priority];
  watch.peak = std::max(watch.peak, depth);
  while (watch.until_sample <= run.size()) {
    Packet lent{run[watch.until_sample - 1].mbuf};
    run = run.subspan(watch.until_sample);
    sample(port, priority, queue, lent, depth, since);
    lent.release();
  }
  watch.until_sample -= static_cast<std::uint32_t>(run.size());
}

[[gnu::noinline]] void Journal::on_drained(PortId port, Priority priority, Bytes elsewhere, Time now) {
  Watch& watch = watches_[port][priority];
  if (BurstRecord* burst = records_.bursts.find(std::exchange(watch.burst, 0))) {
    burst->peak = watch.peak;
    burst->end = now;
  }
  watch.peak = {};
  watch.samples = 0;
  watch.until_sample = watch.sample_weight = 1;
  exchange_.queue_depth(port, priority).store(elsewhere, std::memory_order_relaxed);
}

/// The deepest queue that the group's frames have joined, or else what the latest of them waits for.
void Journal::find_cause(PauseRecord& pause, Bytes held) const {
  const Watch& watch = watches_[pause.port][pause.priority];
  const Bytes least = watch.latest_way < former_port ? Bytes{} : held / 2;
  pause.cause = watch.latest_way;
  for (std::size_t id = 0; id < ports_.size(); ++id) {
    const auto egress = static_cast<PortId>(id);
    if ((watch.ways & bit_of(egress)) == 0) continue;
    const Bytes depth = exchange_.queue_depth(egress, pause.priority).load(std::memory_order_relaxed);
    if (depth <= std::max(least, pause.cause_depth)) continue;
    pause.cause = egress;
    pause.cause_depth = depth;
  }
}

/// Pauses less than one full pause's time apart are one episode.
void Journal::begin_pause(std::uint64_t& serial, const PauseRecord& pause) {
  const Duration gap = pause_time(PfcFrame::xoff_quanta, plan_.ports[pause.port].line_speed());
  PauseRecord* episode = records_.pauses.find(serial);
  if (episode == nullptr || episode->port != pause.port || episode->cause != pause.cause ||
      episode->end < pause.start - gap) {
    episode = records_.pauses.find(serial = records_.pauses.add(pause));
  }
  episode->end = never;
  episode->latest_start = pause.start;
  episode->cause_depth = std::max(episode->cause_depth, pause.cause_depth);
  ++episode->pauses;
}

void Journal::end_pause(std::uint64_t serial, Time now) {
  if (PauseRecord* episode = records_.pauses.find(serial)) {
    episode->end = now;
    episode->paused += now - episode->latest_start;
  }
}

[[gnu::noinline]] void Journal::on_pausing(PortId port, Priority priority, bool pausing, Bytes held) {
  if (ports_[port].pausing.has(priority) == pausing) return;
  ports_[port].pausing.set(priority, pausing);
  Watch& watch = watches_[port][priority];
  if (!pausing) return end_pause(watch.sent, now_);
  PauseRecord pause{now_, never, port, priority, true};
  find_cause(pause, held);
  begin_pause(watch.sent, pause);
  watch.excess = {};
}

void Journal::on_excess(PortId port, Priority priority, Bytes charge) {
  Watch& watch = watches_[port][priority];
  watch.excess += charge;
  if (watch.excess <= ports_[port].max_excess || !ports_[port].pausing.has(priority)) return;
  if (PauseRecord* episode = records_.pauses.find(watch.sent)) {
    episode->ignored_at = std::min(episode->ignored_at, now_);
    episode->ignored = std::max(episode->ignored, watch.excess);
  }
}

[[gnu::noinline]] void Journal::on_gate(PortId port, PrioritySet paused, PrioritySet stormed, Time now) {
  PerPriority<Watch>& watches = watches_[port];
  const PrioritySet was_paused = std::exchange(ports_[port].paused, paused);
  const PrioritySet was_stormed = std::exchange(ports_[port].stormed, stormed);
  for (const Priority priority : paused - was_paused)
    begin_pause(watches[priority].received, {now, never, port, priority});
  for (const Priority priority : was_paused - paused) end_pause(watches[priority].received, now);
  for (const Priority priority : stormed - was_stormed)
    watches[priority].trip = records_.trips.add({now, never, port, priority});
  for (const Priority priority : was_stormed - stormed) {
    if (TripRecord* trip = records_.trips.find(watches[priority].trip)) trip->end = now;
  }
}

void Journal::report(Records& records) {
  for (BurstRecord& burst : records_.bursts.all()) {
    if (burst.end == never && burst.port != former_port) burst.peak = watches_[burst.port][burst.priority].peak;
  }
  records = records_;
}

}  // namespace weft
