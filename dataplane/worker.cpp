#include "dataplane/worker.hpp"

#include <pthread.h>
#include <rte_lcore.h>
#include <sys/prctl.h>

#include <algorithm>
#include <bit>

#include "net/bgp_port.hpp"
#include "os/clock.hpp"
#include "os/scheduling.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

/// A gap this long between two looks at the clock means that the worker was kept off its core.
constexpr Duration stall = 2ms;
/// A frame is often answered, so an idle worker keeps polling a little before it sleeps.
constexpr Duration linger = 30us;
/// A shorter sleep costs more than it saves. Shapers make up for the wait.
constexpr Duration min_sleep = 50us;
/// The most time between two polls of a device that cannot wake a worker. The interval grows as the device stays idle.
constexpr Duration max_poll_interval = 2ms;
static_assert(max_poll_interval < TxTurns::patience);
constexpr Duration max_sleep = 500ms;
constexpr std::size_t updates_per_poll = 64;
/// The most bursts that one poll takes from other workers, so that they cannot keep this one from its own ports.
constexpr std::size_t handovers_per_poll = 8;

bool holds_memory(const Update& update) {
  return std::holds_alternative<FdbTable>(update) || std::holds_alternative<SharedTables>(update) ||
         std::holds_alternative<Collect>(update) || std::holds_alternative<Taps>(update);
}

bool carries_bgp(const Event& event) {
  const Punt* punt = std::get_if<Punt>(&event);
  if (punt == nullptr) return false;
  const IpView ip = IpView::in_untagged(punt->packet.head());
  return ip && is_bgp(ip);
}

}  // namespace

Worker::Worker(const WorkerContext& context, ShardId id)
    : context_{context},
      id_{id},
      mailbox_{context.mailboxes[id]},
      shard_{context.layout, id, context.exchange, context.pool, *this},
      leases_(context.layout.qos.shards) {
  take_devices();
}

void Worker::take_devices() {
  const Layout& layout = context_.layout;
  for (std::size_t id = ports_.size(); id < layout.ports.size(); ++id)
    ports_.emplace_back().id = static_cast<PortId>(id);
  for (Port& port : ports_) {
    const PortProfile& profile = layout.qos.ports[port.id];
    port.pauses_read_by.reset();
    if (profile.shard != id_ && !profile.flow_controlled().empty()) port.pauses_read_by = profile.shard;
    if (port.device == context_.devices[port.id].get()) continue;
    drop_unsent(port);
    port.tx_turns = nullptr;
    pass_on_losses(port);
    port.device = context_.devices[port.id].get();
    if (port.device == nullptr) continue;
    port.tx_queue = id_ % port.device->tx_queues();
    if (port.device->tx_queues() < layout.qos.shards) port.tx_turns = &port.device->turns_at(port.tx_queue);
  }
  const std::vector<Source> earlier = std::exchange(sources_, {});
  for (std::size_t index = 0; index < layout.ports.size(); ++index) {
    const PortProfile& profile = layout.qos.ports[index];
    for (std::size_t queue = 0; queue < profile.rx_queues() && !profile.vacant; ++queue) {
      if (profile.reader_of(queue) != id_) continue;
      Device& device = *context_.devices[index];
      // Backpressure is only for a host's port, since another switch's pause frames must always be read.
      const bool has_backpressure = device.pushes_back() && !layout.ports[index].interface;
      Source& source =
          sources_.emplace_back(Source{static_cast<PortId>(index), &device.rx_queue(queue), has_backpressure});
      const auto same = std::ranges::find(earlier, source.queue, &Source::queue);
      if (has_backpressure && same != earlier.end()) source.unread_since = same->unread_since;
    }
  }
  wake_fds_.resize(sources_.size() + 1);
}

void Worker::start(std::optional<unsigned> core) {
  catch_up(monotonic_now());
  thread_ = std::thread{[this] { run(); }};
  pthread_setname_np(thread_.native_handle(), ("weft-worker" + std::to_string(id_)).c_str());
  if (core) set_affinity({&*core, 1}, thread_.native_handle());
}

void Worker::stop() {
  stopping_ = true;
  mailbox_.worker_bell.ring();
  if (thread_.joinable()) thread_.join();
}

void Worker::stop_at(WorkerBarrier& barrier) {
  barrier_ = &barrier;
  mailbox_.worker_bell.ring();
}

void Worker::run() {
  prctl(PR_SET_TIMERSLACK, 1000);
  rte_thread_register();  // as an lcore, it gets its own cache of mbufs
  Time last_work = last_clock_read_ = monotonic_now();
  while (!stopping_.load(std::memory_order_relaxed)) {
    if (barrier_.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
      barrier_.exchange(nullptr)->arrive_and_wait();
    const Time now = read_clock();
    if (poll_once(now)) {
      last_work = now;
    } else if (!context_.spin && now - last_work > linger) {
      sleep(now - last_work);
    }
  }
  rte_thread_unregister();
}

Time Worker::read_clock() {
  const Time now = monotonic_now();
  if (const Duration gap = now - last_clock_read_; gap > stall) [[unlikely]] {
    shard_.on_stall(gap, now);
    for (Source& source : sources_) {
      if (source.unread_since != never) source.unread_since += gap;
    }
  }
  return last_clock_read_ = now;
}

/// Returns whether anything came in. Sending alone does not keep a worker awake, since the shaper says when it is due.
bool Worker::poll_once(Time now) {
  bool busy = apply_updates(now);
  busy |= mailbox_.heartbeat.beat(now);
  const auto transmit_woken = [&] { shard_.traffic().woken().drain([&](PortId id) { transmit(ports_[id], now); }); };
  for (Source& source : sources_) {
    if (!receive(source, now)) continue;
    busy = true;
    transmit_woken();
  }
  // Each burst leaves before the next is taken, so that none has to queue.
  for (std::size_t taken = 0; taken < handovers_per_poll && shard_.traffic().take_handed_over(now); ++taken) {
    busy = true;
    transmit_woken();
  }
  if (shard_.next_deadline() <= now) {
    shard_.advance(now);
    busy |= shard_.next_deadline() <= now;
  }
  for (Port& port : ports_) {
    if (!port.unsent.empty() || shard_.next_deadline(port.id) <= now) busy |= transmit(port, now);
  }
  if (shard_.punt_path().held_deadline() <= now) shard_.punt_path().expire_held(now);

  const std::uint64_t given_work = shard_.traffic().exchange(now);
  transmit_woken();
  for (std::uint64_t shards = given_work | shard_.traffic().take_wakeups(); shards != 0; shards &= shards - 1) {
    const auto shard = static_cast<ShardId>(std::countr_zero(shards));
    if (shard != id_) context_.mailboxes[shard].worker_bell.ring();
    busy = true;
  }
  if (std::exchange(control_has_work_, false)) context_.control_bell.ring();
  return busy;
}

bool Worker::receive(Source& source, Time now) {
  const std::size_t room = room_for(source, now);
  if (room == 0) return false;
  source.queue->receive(received_, room);
  if (received_.empty()) return false;
  shard_.receive(source.port, received_, now);
  return true;
}

/// A guest that ignores pause is held back by its own ring, for as long as the watchdog would bear a pause.
std::size_t Worker::room_for(Source& source, Time now) {
  if (!source.has_backpressure) return Burst::capacity;
  const SharedBuffer& buffer = shard_.traffic().buffer();
  const std::size_t room =
      buffer.pausing(source.port).empty() ? Burst::capacity : buffer.frames_of_headroom(source.port);
  if (room > 0) {
    source.unread_since = never;
    return std::min(room, Burst::capacity);
  }
  source.unread_since = std::min(source.unread_since, now);
  const std::optional<WatchdogTimes>& watchdog = context_.layout.qos.ports[source.port].watchdog;
  return watchdog && now - source.unread_since > watchdog->detect ? Burst::capacity : 0;
}

/// Returns whether to try again at once: the device took frames and more are due, or another worker had its lock.
bool Worker::transmit(Port& port, Time now) {
  shard_.transmit(port.id, now, port.unsent);
  const std::size_t offered = port.unsent.size();
  if (offered == 0 || !may_send_by(port, now)) return false;
  const auto send = [&] { port.device->transmit(port.unsent, port.tx_queue, port.lost); };
  if (port.tx_turns == nullptr) {
    send();
  } else if (const std::optional<ShardId> next = port.tx_turns->offer(id_, port.unsent, now, send)) {
    if (*next != id_) context_.mailboxes[*next].worker_bell.ring();
    return *next == id_;
  }
  return port.unsent.size() < offered && (!port.unsent.empty() || shard_.next_deadline(port.id) <= now);
}

bool Worker::may_send_by(const Port& port, Time now) {
  if (!port.pauses_read_by) return true;
  Mailbox& owner = context_.mailboxes[*port.pauses_read_by];
  return leases_[*port.pauses_read_by].holds(owner.heartbeat, now, [&] { owner.worker_bell.ring(); });
}

void Worker::drop_unsent(Port& port) {
  shard_.drop_unsent(port.id, port.unsent);
  if (port.tx_turns != nullptr) port.tx_turns->withdraw(id_);
}

bool Worker::apply_updates(Time now) {
  if (mailbox_.updates.empty()) [[likely]]
    return false;
  std::size_t applied = 0;
  const auto take = [&](Update& update) {
    apply(update, now);
    if (holds_memory(update)) mailbox_.spent.try_push(update);
  };
  while (applied < updates_per_poll && !mailbox_.spent.full() && mailbox_.updates.take_one(take)) ++applied;
  control_has_work_ = true;
  return applied > 0;
}

void Worker::apply(Update& update, Time now) {
  shard_.traffic().journal().set_time(now);
  prepare_for(update);
  shard_.apply(update, now);
}

void Worker::catch_up(Time now) {
  while (apply_updates(now)) {
  }
}

/// Applies the part of an update that concerns devices, which the shard knows nothing of.
void Worker::prepare_for(const Update& update) {
  if (const auto* collect = std::get_if<Collect>(&update)) {
    for (Port& port : ports_) {
      pass_on_losses(port);
      collect->report->traffic.on_link += port.unsent.size();
    }
  }
  const auto* link = std::get_if<LinkChange>(&update);
  if (link != nullptr && !link->up) drop_unsent(ports_[link->port]);
}

void Worker::pass_on_losses(Port& port) {
  if (port.device == nullptr) return;
  DropCounts before_receive;
  if (shard_.traffic().owns(port.id)) {
    DeviceLosses& losses = port.device->losses();
    before_receive = std::exchange(losses.before_receive, {});
    before_receive[Drop::rx_overrun] += losses.overruns.exchange(0);
    before_receive[Drop::rx_error] += losses.errors.exchange(0);
    port.lost[Drop::tx_error] += losses.tx_errors.exchange(0);
  }
  for (const DropReason& reason : drop_reasons) {
    shard_.count_lost_before_receive(port.id, reason.drop, before_receive[reason.drop]);
    shard_.count_lost_after_transmit(port.id, reason.drop, std::exchange(port.lost[reason.drop], 0));
  }
}

void Worker::sleep(Duration idle_for) {
  must_poll_ = shard_.traffic().has_unsent();
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const Source& source = sources_[i];
    const std::optional<int> fd = source.unread_since == never ? source.queue->prepare_to_sleep() : std::nullopt;
    must_poll_ = must_poll_ || !fd;
    wake_fds_[i] = {fd.value_or(-1), POLLIN, 0};
  }
  wake_fds_.back() = {mailbox_.worker_bell.fd(), POLLIN, 0};
  mailbox_.worker_bell.arm();

  // Work that came before the doorbell was armed did not ring it, so poll once more.
  if (const Time now = read_clock(); !poll_once(now) && !stopping_ && barrier_ == nullptr) {
    const Time until = wake_time(now, idle_for);
    const Duration wait = std::max(until - now, min_sleep);
    const timespec timeout{0, wait.count()};
    ppoll(wake_fds_.data(), wake_fds_.size(), &timeout, nullptr);
    last_clock_read_ = std::min(monotonic_now(), now + wait);
  }

  mailbox_.worker_bell.disarm();
  if (wake_fds_.back().revents != 0) mailbox_.worker_bell.silence();
  for (std::size_t i = 0; i < sources_.size(); ++i) sources_[i].queue->wake(wake_fds_[i].revents);
}

Time Worker::wake_time(Time now, Duration idle_for) const {
  const Duration poll_interval = std::clamp(idle_for / 8, min_sleep, max_poll_interval);
  // A stall shows only as a sleep that overran, so sleeps stay short while traffic is recent.
  const Duration nap = must_poll_ ? poll_interval : std::clamp(idle_for, stall, max_sleep);
  Time until = std::min({shard_.next_deadline(), shard_.parts().punt_path.held_deadline(), now + nap});
  for (const Port& port : ports_) {
    // A device that is full does not say when it has room again.
    until = std::min(until, port.unsent.empty() ? shard_.next_deadline(port.id) : now + poll_interval);
  }
  return until;
}

bool Worker::post(Event event) {
  control_has_work_ = true;
  // Rate-limited events can still outrun a starved control thread, so the last of the queue is kept for BGP's packets.
  if (mailbox_.events.room() < Mailbox::depth / 4 && !carries_bgp(event)) return false;
  return mailbox_.events.try_push(event);
}

}  // namespace weft
