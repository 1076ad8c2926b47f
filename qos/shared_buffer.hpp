#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "net/pfc_frame.hpp"
#include "packet/packet.hpp"
#include "qos/buffer_ledger.hpp"
#include "qos/charge.hpp"
#include "qos/counters.hpp"
#include "qos/journal.hpp"
#include "qos/port_list.hpp"
#include "qos/profile.hpp"
#include "qos/tunnel_account.hpp"

namespace weft {

/// One shard's account of the switch's buffer. A waiting frame is charged to its ingress port and priority, its
/// *group*: first to the group's reserve, then to the shared pool up to a dynamic threshold, and then, if the
/// priority is lossless, to its headroom, which pauses the sender. Refunds go in the opposite order.
///
/// Other shards' use of the pool is known as of the last settle(), so together they can overdraw it by a burst each.
/// Each receive queue of a port has groups of its own, on the shard that reads it. The port pauses while any asks.
class SharedBuffer {
 public:
  /// A port is added to `woken` when the priorities that it should pause change, or it has credit to give back.
  SharedBuffer(const QosPlan& plan, ShardId shard, ShardExchange& exchange, std::span<PortCounters> counters,
               PortList& woken, Journal& journal);

  /// Takes a changed plan. What waits stays charged, under the new thresholds.
  void reconfigure(std::span<PortCounters> counters);

  /// Charges a frame to a port that this shard reads, and returns the bytes charged: zero if it does not fit.
  /// Headroom is sized for what the link can deliver, so there the `copies` of a flooded frame split one charge.
  Bytes admit(PortId port, Priority priority, Bytes charge, std::size_t copies) {
    if (!has_room(port, priority, charge)) [[unlikely]]
      return admit_to_headroom(port, priority, charge, copies);
    add_use(port, priority, charge);
    return charge;
  }

  /// Whether admit() would take a frame without using headroom.
  bool has_room(PortId port, Priority priority, Bytes charge) const {
    const PriorityProfile& profile = plan_.ports[port].priorities[priority];
    const Bytes use = groups_[port][priority].use;
    return shared_part(use + charge, profile) - shared_part(use, profile) <= free() &&
           (use < limit(profile) || use == Bytes{});
  }

  /// Charges several frames at once, if all are well under the threshold, or all fit in headroom beyond it. Otherwise
  /// it charges nothing, and returns false.
  bool admit_all(PortId port, Priority priority, Bytes charges) {
    const PriorityProfile& profile = plan_.ports[port].priorities[priority];
    const Bytes after = groups_[port][priority].use + charges;
    if (charges > free() || after > (profile.xoff ? *profile.xoff : threshold(profile, charges)))
      return admit_all_to_headroom(port, priority, charges);
    add_use(port, priority, charges);
    return true;
  }

  /// Charges a frame for an egress queue to this shard's tunnel account.
  Charge admit_tunnelled(TunnelAccount::Queue queue, Bytes charge) {
    tunnel_.enqueue(queue, charge);
    return {{tunnel_origin, queue.priority, shard_}, static_cast<std::uint16_t>(charge.count)};
  }
  TunnelAccount& tunnel() { return tunnel_; }

  /// Refunds frames, whichever shard admitted them. Only the tunnel account needs to know their egress port.
  void release(BufferAccount account, Bytes charges, PortId egress) {
    if (account.ingress == tunnel_origin || account.shard != shard_) return release_elsewhere(account, charges, egress);
    refund(account.ingress, account.priority, charges);
    if (paused_groups_ > 0) recheck_paused_groups();
  }
  void release(const PacketMetadata& frame) { release(Charge::in(frame).account, Bytes{frame.charge}, frame.egress); }

  /// Publishes this shard's account and reads the others'. Returns a mask of the shards that have news to read.
  std::uint64_t settle();

  /// The ports that this shard reads, and that others read too.
  std::span<const PortId> shared_ports() const { return shared_ports_; }

  /// The priorities that the port's neighbour should hold back.
  PrioritySet pausing(PortId port) const { return pauses_[port].asked; }

  /// What waits of all that came in by a port of this shard, in one priority.
  Bytes held(PortId port, Priority priority) const {
    return groups_[port][priority].use + groups_[port][priority].headroom_use;
  }

  /// Pauses a group that is within its threshold, or ends that.
  void hold_sender(PortId port, Priority priority, bool held);
  /// The neighbour sends in `sent_in` frames that are charged to `charged_to`, so from now on one pause is for both.
  void pause_together(PortId port, Priority charged_to, Priority sent_in);
  void pause_apart(PortId port);

  /// Whether a paused group has moved since this was last asked, as PfcFrame::progress() counts it.
  std::uint8_t take_progress(PortId port, Priority priority) {
    return std::exchange(groups_[port][priority].progress, 0);
  }
  /// A neighbour that holds one of this switch's queues is moving, and so are the groups that wait behind it.
  void relay_progress(Priority priority, std::uint8_t hops);

  /// The dynamic threshold: how much a group, or a lossy egress queue, may hold once the pool has lost `taken` more.
  Bytes threshold(const PriorityProfile& profile, Bytes taken = {}) const {
    const auto left = static_cast<double>((free() - taken).count);
    return profile.reserved + Bytes{static_cast<std::int64_t>(profile.alpha * left)};
  }

  /// How many more frames of the largest size the port's headroom is sure to hold.
  std::size_t frames_of_headroom(PortId port) const;

  void prefetch(PortId port, PrioritySet priorities) const;
  void describe(PortId port, Priority priority, PriorityState& state) const;

 private:
  struct Group {
    Bytes use;  // the group's bytes in its reserve and in the shared pool
    Bytes headroom_use;
    std::uint8_t progress = 0;
  };

  struct Pauses {
    PrioritySet asked;  // the pauses that the port asks for; they follow from the other members
    PrioritySet full;
    PrioritySet held;
    PrioritySet elsewhere;  // the pauses that the port's other receive queues want
    PerPriority<PrioritySet> companions{};
  };

  void add_use(PortId port, Priority priority, Bytes charge) {
    const PriorityProfile& profile = plan_.ports[port].priorities[priority];
    Group& group = groups_[port][priority];
    shared_use_ += shared_part(group.use + charge, profile) - shared_part(group.use, profile);
    group.use += charge;
    min_free_ = std::min(min_free_, free());
    note_peak(port, priority);
  }
  void make_room();
  void review_pauses(PortId port);
  void tell_journal(PortId port, Priority priority);
  Bytes free() const { return std::max(Bytes{}, plan_.shared - shared_use_ - others_shared_use_); }
  Bytes limit(const PriorityProfile& profile) const { return profile.xoff ? *profile.xoff : threshold(profile); }
  static Bytes shared_part(Bytes use, const PriorityProfile& profile) {
    return std::max(Bytes{}, use - profile.reserved);
  }

  void note_peak(PortId port, Priority priority) {
    const Group& group = groups_[port][priority];
    Bytes& peak = counters_[port].priorities[priority].peak_ingress;
    peak = std::max(peak, group.use + group.headroom_use);
  }

  void refund(PortId port, Priority priority, Bytes charge) {
    if (!plan_.ports[port].credited.empty()) [[unlikely]]
      woken_.add(port);
    const PriorityProfile& profile = plan_.ports[port].priorities[priority];
    Group& group = groups_[port][priority];
    const Bytes from_headroom = std::min(charge, group.headroom_use);
    const Bytes remaining = group.use - (charge - from_headroom);
    shared_use_ -= shared_part(group.use, profile) - shared_part(remaining, profile);
    group.headroom_use -= from_headroom;
    group.use = remaining;
    if (charge > Bytes{}) group.progress = PfcFrame::progress_hops;
    if (paused_groups_ > 0 && pauses_[port].full.has(priority)) resume_if_drained(port, priority);
  }

  Bytes admit_to_headroom(PortId port, Priority priority, Bytes charge, std::size_t copies);
  bool admit_all_to_headroom(PortId port, Priority priority, Bytes charges);
  void resume_if_drained(PortId port, Priority priority);
  void recheck_paused_groups();

  void release_elsewhere(BufferAccount account, Bytes charges, PortId egress);
  void read_refunds();
  void note_progress(Priority priority, std::uint8_t hops);
  void hear_readers(PortId port);

  const QosPlan& plan_;
  ShardId shard_;
  std::span<PortCounters> counters_;
  PortList& woken_;
  Journal& journal_;
  std::vector<PerPriority<Group>> groups_;
  std::vector<Pauses> pauses_;
  std::size_t paused_groups_ = 0;
  Bytes shared_use_;
  Bytes others_shared_use_;
  Bytes min_free_;  // the pool's least free space since paused groups were last rechecked
  std::vector<PortId> shared_ports_;
  std::vector<PortId> ever_read_;  // every port that this shard has read, since its frames may still wait
  TunnelAccount tunnel_;
  BufferLedger ledger_;
};

}  // namespace weft
