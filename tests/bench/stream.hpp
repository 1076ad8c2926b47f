// The closed loop that sends, receives and counts.

#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <limits>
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

/// Keeps a window of frames in flight from one port to the other.
///
/// Every frame's length is checked, but most frames' bytes are never read: that would pull them out of the
/// switch's cache and make the generator the bottleneck.
class Stream {
 public:
  Stream(const std::string& name, Port& source, Port& sink, Pattern pattern, std::uint32_t check_every)
      : source_{source},
        sink_{sink},
        pattern_{std::move(pattern)},
        pool_{make_pool(name, pattern_.sent_size())},
        check_every_{check_every} {
    const auto fill = [](rte_mempool*, void* context, void* buffer, unsigned) {
      static_cast<const Pattern*>(context)->write_filler(bytes_of(static_cast<rte_mbuf*>(buffer)));
    };
    rte_mempool_obj_iter(pool_, fill, &pattern_);
  }

  const Pattern& pattern() const { return pattern_; }
  void report_deliveries_to(Notifier& notifier) { notifier_ = &notifier; }

  /// Sends until `duration` or `frame_limit` is reached, then waits for the frames still in flight.
  Tally run(Seconds duration, std::uint16_t window,
            std::uint64_t frame_limit = std::numeric_limits<std::uint64_t>::max()) {
    tally_ = {};
    first_ = retired_ = next_;
    const Clock::time_point start = Clock::now();
    const Clock::time_point stop = start + std::chrono::duration_cast<Clock::duration>(duration);
    Clock::time_point now = start;
    Clock::time_point last_progress = start;
    for (unsigned polls = 0;; ++polls) {
      const bool sending = now < stop && tally_.sent < frame_limit;
      const bool drained = tally_.delivered >= tally_.sent;
      const bool stalled = now - last_progress > presumed_lost_after;
      if (!sending && (drained || stalled)) break;
      if (stalled) retired_ = next_;

      std::size_t moved = receive_burst();
      if (sending && next_ - retired_ + burst_size <= window) moved += send<burst_size>();
      if (polls % 64 == 0) serve_source();

      const Clock::time_point before = std::exchange(now, Clock::now());
      if (moved > 0)
        last_progress = now;
      else if (sending)
        tally_.idle += now - before;
    }
    tally_.elapsed = std::max(last_progress, std::min(now, stop)) - start;
    return tally_;
  }

  /// Sends one frame at a time, no more often than `interval`, and times each until it is back.
  Tally ping(Seconds duration, Seconds interval) {
    tally_ = {};
    tally_.round_trips.reserve(static_cast<std::size_t>(duration / interval) + 1);
    first_ = retired_ = next_;
    const Clock::time_point start = Clock::now();
    for (Clock::time_point sent_at = start; sent_at - start < duration; sent_at = Clock::now()) {
      if (send<1>() == 0) continue;
      while (retired_ < next_ && Clock::now() - sent_at < presumed_lost_after) receive_burst();
      tally_.round_trips.push_back(Clock::now() - sent_at);
      while (Clock::now() - sent_at < interval) serve_source();
    }
    tally_.elapsed = Clock::now() - start;
    return tally_;
  }

 private:
  /// Longer than a scheduler's time slice, so that a preempted switch is not taken for a lossy one.
  static constexpr std::chrono::milliseconds presumed_lost_after{250};

  template <std::size_t count>
  std::size_t send() {
    std::array<rte_mbuf*, count> frames;
    if (rte_pktmbuf_alloc_bulk(pool_, frames.data(), frames.size()) != 0) return 0;
    // The switch read these lines last. Claiming them together overlaps the cache misses.
    for (rte_mbuf* frame : frames) __builtin_prefetch(bytes_of(frame), 1);
    std::uint64_t sequence = next_;
    auto flow = static_cast<std::uint32_t>(sequence % pattern_.flows());
    for (rte_mbuf* frame : frames) {
      frame->pkt_len = frame->data_len = pattern_.sent_size();
      pattern_.write_headers(bytes_of(frame), sequence++, flow);
      if (++flow == pattern_.flows()) flow = 0;
    }
    const std::size_t sent = source_.send(frames);
    next_ += sent;
    tally_.sent += sent;
    return sent;
  }

  std::size_t receive_burst() {
    std::array<rte_mbuf*, 2 * burst_size> frames;
    std::size_t count = 0;
    for (rte_mbuf* frame : sink_.receive(frames)) {
      if (frame->pkt_len != pattern_.received_size()) {
        ++(is_ipv4(frame) ? tally_.malformed : tally_.stray);
        answer_or_drop(sink_, frame);
        continue;
      }
      frames[count++] = frame;
      if (--until_check_ == 0) check(frame);
    }
    if (count == 0) return 0;
    tally_.delivered += count;
    // The newest sequence number retires lost frames too, so that loss does not shrink the window.
    const std::uint64_t newest = pattern_.sequence_of(bytes_of(frames[count - 1]));
    if (newest < next_) retired_ = std::max(retired_, newest + 1);
    retired_ = std::clamp(first_ + tally_.delivered, retired_, next_);
    rte_pktmbuf_free_bulk(frames.data(), count);
    if (notifier_ != nullptr) notifier_->on_delivered(count);
    return count;
  }

  void check(rte_mbuf* frame) {
    const Verdict verdict = pattern_.check(bytes_of(frame));
    ++tally_.checked;
    tally_.malformed += verdict == Verdict::malformed;
    tally_.ce_marked += verdict == Verdict::ce_marked;
    until_check_ = check_every_;
  }

  void serve_source() {
    std::array<rte_mbuf*, burst_size> frames;
    for (rte_mbuf* frame : source_.receive(frames)) {
      ++tally_.stray;
      answer_or_drop(source_, frame);
    }
  }

  Port& source_;
  Port& sink_;
  Pattern pattern_;
  rte_mempool* pool_;
  Notifier* notifier_ = nullptr;
  std::uint32_t check_every_;
  std::uint32_t until_check_ = 1;
  std::uint64_t first_ = 0;    // sequence number at which this run began
  std::uint64_t retired_ = 0;  // frames before this one have arrived or are presumed lost
  std::uint64_t next_ = 0;
  Tally tally_;
};

}  // namespace vhost_load
