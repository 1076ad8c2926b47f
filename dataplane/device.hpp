#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/units.hpp"
#include "config/attachment.hpp"
#include "dataplane/tx_turns.hpp"
#include "packet/burst.hpp"
#include "packet/drop.hpp"
#include "qos/profile.hpp"

namespace weft {

class MbufPool;

/// Frames that were lost outside the pipeline, since the port's owner last passed them on to its shard.
struct DeviceLosses {
  DropCounts before_receive;
  // These three come from the kernel's or the device's own counters, which the control thread reads.
  std::atomic<std::uint64_t> overruns = 0;
  std::atomic<std::uint64_t> errors = 0;
  std::atomic<std::uint64_t> tx_errors = 0;
};

/// One of a device's receive queues. Only the worker that reads the queue calls its methods.
class RxQueue {
 public:
  RxQueue() = default;
  RxQueue(const RxQueue&) = delete;
  RxQueue& operator=(const RxQueue&) = delete;
  virtual ~RxQueue() = default;

  /// Adds at most `max_frames` frames to an empty burst.
  virtual void receive(Burst& burst, std::size_t max_frames) = 0;
  /// Gives a descriptor that is readable once a frame arrives after this call, or nothing if it has to be polled.
  virtual std::optional<int> prepare_to_sleep() { return std::nullopt; }
  /// Ends a sleep. `events` are those that poll() reported for the descriptor.
  virtual void wake(short /*events*/) {}
};

/// What a live port is attached to.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// What the device says of itself. The control thread may ask at any time.
  virtual DeviceFacts facts() const { return {}; }
  /// Called once, before a worker first uses the device.
  virtual void start(MbufPool& pool, std::size_t mtu, std::size_t rx_queues, std::size_t workers) = 0;
  /// How many workers can send at once, after start().
  virtual std::size_t tx_queues() const { return 1; }
  /// Called after start(), and whenever the workers are at a barrier for a change.
  virtual RxQueue& rx_queue(std::size_t index) = 0;
  /// Called while the workers are at a barrier, after the pool has grown or the port's MTU has changed.
  virtual void refit(MbufPool& /*pool*/, std::size_t /*mtu*/) {}
  /// Whether the sender waits, rather than loses frames, when the device is not polled.
  virtual bool pushes_back() const { return false; }

  /// Sends a burst, and leaves in it the frames that there is no room for yet. It counts those that it can never send
  /// in `lost`. Workers that share a queue take turns at it.
  virtual void transmit(Burst& burst, std::size_t queue, DropCounts& lost) = 0;
  TxTurns& turns_at(std::size_t tx_queue) { return tx_turns_[tx_queue]; }

  // The control thread calls check_link() and read_statistics().
  enum class Link : std::uint8_t { down, up, replaced };  // replaced: up, but not the link that it was
  /// Gives the link's state. It also takes back a device that went away and has returned.
  virtual Link check_link() = 0;
  virtual void read_statistics() {}
  /// A NIC's link's speed when check_link() last found it up, and before that the fastest that the NIC can do, if it
  /// tells. Nothing for a device that has no wire. Any thread may ask.
  virtual std::optional<Rate> link_speed() const { return std::nullopt; }

  DeviceLosses& losses() { return losses_; }

 private:
  DeviceLosses losses_;
  std::vector<TxTurns> tx_turns_ = std::vector<TxTurns>(max_shards);
};

/// A switch's devices by port; null for a vacancy.
using Devices = std::vector<std::shared_ptr<Device>>;

}  // namespace weft
