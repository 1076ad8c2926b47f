#pragma once

#include <deque>
#include <vector>

#include "transport/nic/interface.hpp"
#include "transport/reduction/segment.hpp"

namespace weft::reduction {

/// A host's part in one tree. It sends its vectors a segment at a time, at most a window ahead of the results, and
/// writes each result over what it sent. Switches keep no timers: whatever is lost, the hosts send it again.
class Member {
 public:
  struct Settings {
    roce::Path path;
    TreeId tree = 0;
    std::uint32_t window = 1;  // in segments; the same for the whole tree
    std::uint32_t segment_size = 0;
    Duration timeout{};
  };

  struct Counters {
    Bytes reduced;
    std::uint64_t retransmits = 0;
    std::uint64_t timeouts = 0;
  };

  /// The memory must outlive the member.
  Member(const Settings& settings, roce::Memory& memory)
      : settings_{settings}, memory_{memory}, in_flight_(settings.window) {}

  /// Every member must post the same lengths, in the same order.
  void post(const roce::Extent& vector, Arithmetic arithmetic);

  bool has_packet() const { return !repeats_.empty() || next_ < std::min(end_, oldest_ + settings_.window); }
  void send(nic::FrameSink& sink, Time now);

  /// `head` is the whole frame or only its headers. With only the headers, memory is not written.
  void receive(const Segment& result, ByteView head, Time now);
  /// Takes the oldest vector that is now wholly reduced.
  std::optional<roce::Extent> take_finished();

  Time deadline() const { return deadline_; }
  void on_deadline(Time now);

  const Counters& counters() const { return counters_; }

 private:
  /// Counts segments from the first, and does not wrap.
  using Index = std::int64_t;

  struct Vector {
    roce::Extent extent;
    Arithmetic arithmetic;
    Index first = 0;
    Index end = 0;
  };

  struct Sent {
    bool answered = false;
    bool is_to_repeat = false;
    Index overtaken_by = 0;  // the first segment that was sent after this one's last copy
  };

  Sent& state_of(Index index) { return in_flight_[static_cast<std::size_t>(index % settings_.window)]; }
  const Vector& vector_of(Index index) const;
  roce::Extent extent_of(Index index) const;
  void repeat(Index index);

  Settings settings_;
  roce::Memory& memory_;
  std::deque<Vector> vectors_;
  std::vector<Sent> in_flight_;
  std::deque<Index> repeats_;
  Index oldest_ = 0;  // the oldest segment with no result yet
  Index next_ = 0;
  Index end_ = 0;
  Time deadline_ = never;
  Counters counters_;
};

}  // namespace weft::reduction
