// The closed loop that sends, receives and counts.

#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "notifier.hpp"
#include "options.hpp"
#include "pattern.hpp"
#include "port.hpp"

namespace vhost_load {

struct Tally {
  std::uint64_t sent = 0;
  std::uint64_t delivered = 0;
  std::uint64_t checked = 0;
  std::uint64_t malformed = 0;
  std::uint64_t ce_marked = 0;
  std::uint64_t stray = 0;
  Clock::duration elapsed{};
  Clock::duration idle{};                    // in polls that moved no frame, which is time spent waiting for the switch
  std::vector<Clock::duration> round_trips;  // of pings

  Tally& operator+=(const Tally& more) {
    sent += more.sent;
    delivered += more.delivered;
    checked += more.checked;
    malformed += more.malformed;
    ce_marked += more.ce_marked;
    stray += more.stray;
    elapsed += more.elapsed;
    idle += more.idle;
    round_trips.insert(round_trips.end(), more.round_trips.begin(), more.round_trips.end());
    return *this;
  }
};

/// Longer than a scheduler's time slice, so that a preempted switch is not taken for a lossy one.
constexpr std::chrono::milliseconds presumed_lost_after{250};

/// The frames that go from one port to the other. `Frames` is a Pattern or a Script.
///
/// Every frame's length is checked, but most frames' bytes are never read: that would pull them out of the
/// switch's cache and make the generator the bottleneck.
template <typename Frames>
class Stream {
 public:
  Stream(const std::string& name, Port& source, Port& sink, Frames pattern, std::uint32_t check_every)
      : source_{source},
        sink_{sink},
        pattern_{std::move(pattern)},
        pool_{make_pool(name, pattern_.max_sent_size())},
        check_every_{check_every} {
    const auto fill = [](rte_mempool*, void* context, void* buffer, unsigned) {
      static_cast<const Frames*>(context)->write_filler(bytes_of(static_cast<rte_mbuf*>(buffer)));
    };
    rte_mempool_obj_iter(pool_, fill, &pattern_);
  }

  const Frames& pattern() const { return pattern_; }
  const Tally& tally() const { return tally_; }
  std::uint64_t sent_in_all() const { return next_; }
  void report_deliveries_to(Notifier& notifier) { notifier_ = &notifier; }
  void check_one_in(std::uint32_t frames) { until_check_ = check_every_ = frames; }

  /// Gives each flow a window of its own, in place of the stream's: when one of its frames arrives, it sends another.
  /// The frames' numbers then do not rise in order, and a lost frame shrinks its flow's window.
  void use_flow_windows(std::uint32_t frames) { all_flow_windows_ = std::uint64_t{frames} * pattern_.flows(); }

  /// Starts a new tally, with no frame in flight.
  void start() {
    tally_ = {};
    first_ = retired_ = next_;
    ready_.resize(all_flow_windows_);
    std::iota(ready_.begin(), ready_.end(), next_);
  }

  void presume_lost() { retired_ = next_; }

  /// Receives a burst, and sends one if it fits in the window. Returns how many frames moved.
  std::size_t poll(std::uint32_t window) {
    const std::size_t received = receive_burst();
    if (all_flow_windows_ == 0) return received + (next_ - retired_ + burst_size <= window ? send<burst_size>() : 0);
    if (window == 0 || ready_.empty()) return received;
    return received + (ready_.size() >= burst_size          ? send<burst_size>()
                       : all_flow_windows_ < 2 * burst_size ? send<1>()
                                                            : 0);
  }

  /// Takes what arrives at the sending port, which is none of the load unless another stream goes the other way.
  void serve_source() {
    std::array<rte_mbuf*, burst_size> frames;
    for (rte_mbuf* frame : source_.receive(frames)) {
      ++tally_.stray;
      answer_or_drop(source_, frame);
    }
  }

  /// Sends one frame at a time, no more often than `interval`, and times each until it is back.
  Tally ping(Seconds duration, Seconds interval) {
    start();
    tally_.round_trips.reserve(static_cast<std::size_t>(duration / interval) + 1);
    const Clock::time_point began = Clock::now();
    for (Clock::time_point sent_at = began; sent_at - began < duration; sent_at = Clock::now()) {
      if (send<1>() == 0) continue;
      while (retired_ < next_ && Clock::now() - sent_at < presumed_lost_after) receive_burst();
      tally_.round_trips.push_back(Clock::now() - sent_at);
      while (Clock::now() - sent_at < interval) serve_source();
    }
    tally_.elapsed = Clock::now() - began;
    return tally_;
  }

 private:
  template <std::size_t count>
  std::size_t send() {
    std::array<rte_mbuf*, count> frames;
    if (rte_pktmbuf_alloc_bulk(pool_, frames.data(), frames.size()) != 0) return 0;
    // The switch read these lines last. Claiming them together overlaps the cache misses.
    for (rte_mbuf* frame : frames) {
      __builtin_prefetch(bytes_of(frame), 1);
      __builtin_prefetch(bytes_of(frame) + pattern_.written_size() - 1, 1);
    }
    std::uint64_t sequence = next_;
    auto flow = static_cast<std::uint32_t>(sequence % pattern_.flows());
    auto ready = ready_.begin();
    for (rte_mbuf* frame : frames) {
      if (all_flow_windows_ > 0) flow = static_cast<std::uint32_t>((sequence = *ready++) % pattern_.flows());
      frame->pkt_len = frame->data_len = pattern_.write_headers(bytes_of(frame), sequence++, flow);
      if (++flow == pattern_.flows()) flow = 0;
    }
    const std::size_t sent = source_.send(frames);
    if (all_flow_windows_ > 0) ready_.erase(ready_.begin(), ready_.begin() + static_cast<std::ptrdiff_t>(sent));
    next_ += sent;
    tally_.sent += sent;
    return sent;
  }

  std::size_t receive_burst() {
    std::array<rte_mbuf*, 2 * burst_size> frames;
    std::size_t count = 0;
    for (rte_mbuf* frame : sink_.receive(frames)) {
      if (!pattern_.is_received_size(frame->pkt_len)) {
        ++(is_ipv4(frame) ? tally_.malformed : tally_.stray);
        answer_or_drop(sink_, frame);
        continue;
      }
      frames[count++] = frame;
      if (--until_check_ == 0) check(frame);
    }
    if (count == 0) return 0;
    tally_.delivered += count;
    for (rte_mbuf* frame : std::span{frames}.first(all_flow_windows_ > 0 ? count : 0))
      ready_.push_back(pattern_.sequence_of(bytes_of(frame)) + all_flow_windows_);
    // The newest sequence number retires lost frames too, so that loss does not shrink the window.
    const std::uint64_t newest = pattern_.sequence_of(bytes_of(frames[count - 1]));
    if (newest < next_) retired_ = std::max(retired_, newest + 1);
    retired_ = std::clamp(first_ + tally_.delivered, retired_, next_);
    rte_pktmbuf_free_bulk(frames.data(), count);
    if (notifier_ != nullptr) notifier_->on_delivered(count);
    return count;
  }

  void check(rte_mbuf* frame) {
    const Verdict verdict = pattern_.check(bytes_of(frame), frame->pkt_len);
    ++tally_.checked;
    tally_.malformed += verdict == Verdict::malformed;
    tally_.ce_marked += verdict == Verdict::ce_marked;
    until_check_ = check_every_;
  }

  Port& source_;
  Port& sink_;
  Frames pattern_;
  rte_mempool* pool_;
  Notifier* notifier_ = nullptr;
  std::uint32_t check_every_;
  std::uint32_t until_check_ = 1;
  std::uint64_t first_ = 0;    // sequence number at which this run began
  std::uint64_t retired_ = 0;  // frames before this one have arrived or are presumed lost
  std::uint64_t next_ = 0;
  std::uint64_t all_flow_windows_ = 0;
  std::deque<std::uint64_t> ready_;  // the numbers of the frames that the flows' windows allow
  Tally tally_;
};

struct Limits {
  Seconds duration;
  std::uint32_t window;                                              // of each stream
  std::uint64_t frames = std::numeric_limits<std::uint64_t>::max();  // of each stream
};

/// Keeps a window of frames in flight on each stream until a limit is reached, then waits for those still in flight.
/// No stream gets more than a window ahead of another, so a switch cannot favour the direction that costs it less.
template <typename... Streams>
Tally run(const Limits& limits, Streams&... streams) {
  (streams.start(), ...);
  Tally total;
  const Clock::time_point start = Clock::now();
  const Clock::time_point stop = start + std::chrono::duration_cast<Clock::duration>(limits.duration);
  Clock::time_point now = start;
  Clock::time_point last_progress = start;
  for (unsigned polls = 0;; ++polls) {
    const std::uint64_t least_sent = std::min({streams.tally().sent...});
    const bool sending = now < stop && least_sent < limits.frames;
    const bool drained = ((streams.tally().delivered >= streams.tally().sent) && ...);
    const bool stalled = now - last_progress > presumed_lost_after;
    if (!sending && (drained || stalled)) break;
    if (stalled) (streams.presume_lost(), ...);

    std::size_t moved = 0;
    ((moved += streams.poll(sending && streams.tally().sent < least_sent + limits.window ? limits.window : 0)), ...);
    if (sizeof...(streams) == 1 && polls % 64 == 0) (streams.serve_source(), ...);

    const Clock::time_point before = std::exchange(now, Clock::now());
    if (moved > 0)
      last_progress = now;
    else if (sending)
      total.idle += now - before;
  }
  total.elapsed = std::max(last_progress, std::min(now, stop)) - start;
  return (total += ... += streams.tally());
}

}  // namespace vhost_load
