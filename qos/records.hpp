#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "packet/drop.hpp"
#include "packet/packet.hpp"

// What a shard remembers of its recent past. An `end` of `never` has not come yet.
namespace weft {

// What a frame may wait for, apart from a port.
inline constexpr PortId waits_for_transport = 0xffff;
inline constexpr PortId waits_for_pacer = 0xfffe;
/// Stands in a record for a port whose number has gone to another.
inline constexpr PortId former_port = 0xfffd;

struct FrameStart {
  std::uint16_t size = 0;  // the whole frame's size
  std::uint16_t kept = 0;
  std::array<std::uint8_t, Packet::private_size> bytes;

  void take_from(const Packet& packet) {
    size = static_cast<std::uint16_t>(packet.size());
    kept = static_cast<std::uint16_t>(std::min(packet.head().size(), bytes.size()));
    std::copy_n(packet.data(), kept, bytes.begin());
  }
};

/// An egress queue that grew past the threshold, from when it was last empty until it was empty again.
struct BurstRecord {
  struct Flow {
    std::uint64_t hash = 0;
    Bytes rank;   // an upper bound on the flow's bytes, since it inherits the rank of the flow that it replaced
    Bytes bytes;  // a lower bound on the flow's bytes
    FrameStart first;
  };

  Time start;
  Time end = never;
  PortId port = 0;
  Priority priority = 0;
  Bytes peak{};
  Bytes bytes{};  // estimated from samples, as are the flows'
  std::array<Flow, 6> flows{};
};

/// Pauses of one priority that followed each other closely, for one cause.
struct PauseRecord {
  Time start;
  Time end = never;
  PortId port = 0;
  Priority priority = 0;
  bool sent = false;  // whether the port sent the pauses, or received them
  PortId cause = 0;   // for sent pauses, what the port's frames waited for
  Bytes cause_depth{};
  std::uint64_t pauses = 0;
  Duration paused{};  // the time of the pauses that have ended
  Time latest_start{};
  Time ignored_at = never;
  Bytes ignored{};  // the most bytes that came during one pause
};

struct TripRecord {
  Time start;
  Time end = never;
  PortId port = 0;
  Priority priority = 0;
};

/// The frames that one port dropped for one reason within a second.
struct DropRecord {
  Time start;
  Time end;
  PortId port = 0;
  Drop reason{};
  std::uint64_t frames = 0;
  FrameStart first{};
};

/// The latest few records of a kind. Each has a serial number, from 1, by which it is found until it is overwritten.
template <typename Record>
class Recent {
 public:
  /// The ring allocates only here, and when it is copied into one that has less room.
  void reserve(std::size_t max_records) { records_.reserve(max_ = max_records); }

  std::uint64_t add(const Record& record) {
    if (records_.size() < max_) {
      records_.push_back(record);
    } else {
      records_[added_ % max_] = record;
    }
    return ++added_;
  }
  Record* find(std::uint64_t serial) {
    return serial == 0 || serial + max_ <= added_ ? nullptr : &records_[(serial - 1) % max_];
  }

  /// The records, in no order.
  std::vector<Record>& all() { return records_; }
  const std::vector<Record>& all() const { return records_; }

 private:
  std::vector<Record> records_;
  std::size_t max_ = 0;
  std::uint64_t added_ = 0;
};

/// Each kind has room of its own, so that a flood of one does not hide the others.
struct Records {
  static constexpr std::size_t max_per_kind = 128;

  void reserve() {
    bursts.reserve(max_per_kind);
    pauses.reserve(max_per_kind);
    trips.reserve(max_per_kind);
    drops.reserve(max_per_kind);
  }

  Recent<BurstRecord> bursts;
  Recent<PauseRecord> pauses;
  Recent<TripRecord> trips;
  Recent<DropRecord> drops;
};

}  // namespace weft
