#include "lab/live/flow_log.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "lab/model/frame_addresses.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/sim/path_lookup.hpp"

namespace weft::lab {
namespace {

using verbs::QpRecord;
using verbs::QpReport;

bool has_failed(const QpReport& report) {
  return report.failure != roce::Status::success && report.failure != roce::Status::flushed;
}

bool is_same(const QpRecord& one, const QpRecord& other) {
  return one.process_id == other.process_id && one.report.number == other.report.number &&
         one.report.first_post == other.report.first_post && one.report.counters == other.report.counters;
}

/// The bytes of the sender's own sends and writes.
std::uint64_t bytes_pushed(const QpReport& sender) {
  return sender.counters.bytes_acknowledged - std::min(sender.counters.bytes_acknowledged, sender.counters.bytes_read);
}

bool is_mostly_read(const QpReport& sender, const QpReport& receiver) {
  return receiver.counters.bytes_read > bytes_pushed(sender);
}

/// A program may report anything, so the figures are clamped to what could be true.
FlowResult result_of(const QpReport& sender, const QpReport& receiver, Time first_seen, Time now) {
  constexpr std::uint64_t max_bytes = std::uint64_t{1} << 50;
  const roce::QpCounters& sent = sender.counters;
  const std::uint64_t acknowledged = sender.service == roce::Service::rc ? bytes_pushed(sender) : 0;
  FlowResult result;
  result.size = result.delivered = {
      static_cast<std::int64_t>(std::min(std::max(acknowledged, receiver.counters.bytes_received), max_bytes))};
  // The data of a read flows while its receiver has a request outstanding.
  result.start = std::clamp(std::min({sender.first_post, receiver.first_post, first_seen}), Time{}, now);
  result.end = std::clamp(std::max(sender.last_busy, receiver.last_busy), result.start, now);
  result.elapsed =
      std::clamp((is_mostly_read(sender, receiver) ? receiver : sender).busy, Duration{}, result.end - result.start);
  result.retransmits = sent.retransmits;
  result.timeouts = sent.timeouts;
  result.cnps = sent.cnps_received;
  return result;
}

void note_move(LiveFlow& flow, const std::vector<PathStep>& new_path, Time now) {
  for (const PathStep& step : flow.path) flow.stays[step.wire].until = now;
  for (const PathStep& step : new_path)
    flow.stays.try_emplace(step.wire, Interval{now, never}).first->second.until = never;
}

}  // namespace

FlowLog::FlowLog(const Lab& lab, Fabric& fabric, Tables tables, PathLedger& paths, const PauseLedger& pauses,
                 Duration linger)
    : lab_{lab},
      fabric_{fabric},
      tables_{std::move(tables)},
      paths_{paths},
      pauses_{pauses},
      linger_{linger},
      nics_{lab},
      last_ended_(lab.topology.host_count()) {}

std::size_t FlowLog::poll() {
  ++polls_;
  std::size_t queue_pairs = 0;
  for (NodeId host = 0; host < lab_.topology.host_count(); ++host) take_ended(host, tables_(host).ended());
  for (NodeId host = 0; host < lab_.topology.host_count(); ++host) {
    for (const auto& [number, record] : tables_(host).living()) {
      take_report(host, record);
      ++queue_pairs;
    }
  }
  active_.clear();
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    Connection& connection = entry->second;
    if (std::ranges::none_of(connection, [&](const QueuePairSide& end) { return end.seen_in_poll == polls_; })) {
      retire(connection);
      entry = connections_.erase(entry);
      continue;
    }
    for (QueuePairSide& end : connection) follow(end);
    ++entry;
  }
  has_new_routes_ = false;
  return queue_pairs;
}

/// A host's table forgets its oldest ended queue pairs, so the new ones are found from the back.
void FlowLog::take_ended(NodeId host, const std::deque<QpRecord>& ended) {
  std::optional<QpRecord>& last = last_ended_[host];
  const auto known = std::find_if(ended.rbegin(), ended.rend(),
                                  [&](const QpRecord& record) { return last && is_same(record, *last); });
  if (known == ended.rbegin()) return;
  last = ended.back();
  for (auto record = known.base(); record != ended.end(); ++record) take_report(host, *record);
}

void FlowLog::take_report(NodeId host, const QpRecord& record) {
  const QpReport& report = record.report;
  if (report.counters.packets_sent == 0 && report.counters.bytes_received == 0) return;
  const std::optional<NicId> peer = nics_.find(report.destination);
  if (!peer || peer->host == host) return;
  const QpAddress near{host, report.number};
  const QpAddress far{peer->host, report.remote_number};
  Connection& connection = connections_[std::minmax(near, far)];
  QueuePairSide& end = connection.at(near < far ? 0 : 1);
  // A later process, or a reset, may join the same two numbers again.
  if (end.is_gone || report.counters.packets_sent < end.report.counters.packets_sent) retire(connection);

  const QpReport before = std::exchange(end.report, report);
  if (!std::exchange(end.has_reported, true)) {
    end.flow = {
        .from = default_nic_of(host), .to = *peer, .priority = static_cast<Priority>(report.priority % priority_count)};
    end.flow.sender.name = fmt::format("queue pair {} of {}", report.number, printable(record.process_name));
    end.first_seen = fabric_.now();
  }
  end.seen_in_poll = polls_;
  end.is_gone = report.state == verbs::QpState::destroyed;
  if (has_failed(report) && !has_failed(before)) {
    end.flow.sender.timed_out = report.failure == roce::Status::retry_exceeded;
    end.flow.sender.lost_peer = !is_working(far);
  }
  const bool is_unchanged =
      report.counters.packets_sent == before.counters.packets_sent && report.last_busy == before.last_busy;
  if (!is_unchanged) note_progress(end, std::max(report.busy, before.busy) - before.busy);
}

/// A queue pair whose own retries ran out was there to answer, so it counts as working.
bool FlowLog::is_working(const QpAddress& queue_pair) const {
  const auto& living = tables_(queue_pair.first).living();
  const auto found = living.find(queue_pair.second);
  if (found == living.end()) return false;
  const QpReport& report = found->second.report;
  return report.state == verbs::QpState::rtr || report.state == verbs::QpState::rts ||
         report.failure == roce::Status::retry_exceeded;
}

void FlowLog::note_progress(QueuePairSide& end, Duration busy_since_last) {
  end.last_progress = fabric_.now();
  if (!end.slot) return trace(end);
  for (std::size_t hop = 0; hop < end.flow.path.size(); ++hop) {
    const Duration total = pauses_.time_paused(end.flow.path[hop].wire, end.flow.priority, fabric_.now());
    end.flow.paused[hop] += std::min(total - std::exchange(end.paused_marks[hop], total), busy_since_last);
  }
}

void FlowLog::trace(QueuePairSide& end) {
  LiveFlow& flow = end.flow;
  FlowHeaders headers{path_between(lab_, flow.from, flow.to, end.report.source_port), roce::udp_port, false};
  headers.path.traffic_class = end.report.traffic_class;
  std::vector<PathStep> path = look_up_path(fabric_, flow.from, headers);
  const bool has_moved = !std::ranges::equal(path, flow.path, {}, &PathStep::wire, &PathStep::wire);
  if (end.slot && !has_moved) return;
  if (has_moved) flow.paused.assign(path.size(), {});
  if (has_moved && !flow.path.empty()) note_move(flow, path, fabric_.now());
  flow.path = std::move(path);
  end.paused_marks.clear();
  for (const PathStep& step : flow.path)
    end.paused_marks.push_back(pauses_.time_paused(step.wire, flow.priority, fabric_.now()));

  stop_following(end);
  if (free_slots_.empty()) free_slots_.push_back(slots_++);
  end.slot = free_slots_.back();
  free_slots_.pop_back();
  paths_.enter(*end.slot, flow.path);
}

void FlowLog::follow(QueuePairSide& end) {
  if (!end.slot) return;
  const LiveFlow& flow = end.flow;
  const auto is_paused = [&](const PathStep& step) { return fabric_.queue_state(step.wire, flow.priority).paused; };
  // A paused flow reports nothing, but it must not count as quiet, since deadlocks are found by its path.
  const bool is_quiet =
      fabric_.now() - end.last_progress > linger_ && std::ranges::none_of(std::span{flow.path}.subspan(1), is_paused);
  if (is_quiet || end.is_gone) return stop_following(end);
  if (has_new_routes_ || flow.path.back().wire != lab_.topology.downlink_of(flow.to)) trace(end);
  active_.push_back(&flow);
}

void FlowLog::stop_following(QueuePairSide& end) {
  if (!end.slot) return;
  paths_.leave(*end.slot);
  free_slots_.push_back(*end.slot);
  end.slot.reset();
}

void FlowLog::retire(Connection& connection) {
  for (QueuePairSide& end : connection) stop_following(end);
  list_flows(connection, [&](LiveFlow flow) {
    if (ended_.size() == max_ended) ended_.pop_front();
    ended_.push_back(std::move(flow));
  });
  connection = {};
}

void FlowLog::list_flows(const Connection& connection, const std::function<void(LiveFlow)>& take) const {
  for (std::size_t side = 0; side < connection.size(); ++side) {
    const QueuePairSide& end = connection.at(side);
    if (end.flow.path.empty()) continue;
    const QueuePairSide& peer = connection.at(1 - side);
    FlowResult result = result_of(end.report, peer.report, end.first_seen, fabric_.now());
    if (result.delivered == Bytes{} && result.retransmits == 0 && !has_failed(end.report)) continue;
    result.state = has_failed(end.report) ? FlowState::failed : end.slot ? FlowState::running : FlowState::done;
    result.error = failure_text(end.report);
    LiveFlow flow = end.flow;
    flow.result = std::move(result);
    if (is_mostly_read(end.report, peer.report) && !has_failed(end.report))
      flow.sender.name = "the reads of " + peer.flow.sender.name;
    take(std::move(flow));
  }
}

std::vector<LiveFlow> FlowLog::all() const {
  std::vector<LiveFlow> flows{ended_.begin(), ended_.end()};
  for (const auto& [ends, connection] : connections_)
    list_flows(connection, [&](LiveFlow flow) { flows.push_back(std::move(flow)); });
  return flows;
}

std::string failure_text(const QpReport& report) {
  if (!has_failed(report)) return {};
  return report.failure <= roce::Status::rnr_retry_exceeded ? to_text(report.failure) : "an unknown error";
}

}  // namespace weft::lab
