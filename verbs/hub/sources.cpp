#include "verbs/hub/sources.hpp"

#include "os/poller.hpp"
#include "os/unix_socket.hpp"

namespace weft::verbs {

Time Source::next_departure(PrioritySet paused) const {
  Time first = never;
  for (const Priority priority : waiting() - paused) {
    if (const std::optional<StampedFrame> frame = front(priority)) first = std::min(first, frame->time);
  }
  return first;
}

std::optional<Priority> Source::choose(Time now, PrioritySet paused) {
  const PrioritySet candidates = waiting() - paused;
  for (unsigned step = 1; step <= priority_count; ++step) {
    const auto priority = static_cast<Priority>((last_served_ + step) % priority_count);
    if (!candidates.has(priority)) continue;
    if (const std::optional<StampedFrame> frame = front(priority); frame && frame->time <= now) {
      return last_served_ = priority;
    }
  }
  return {};
}

bool HostQueues::push(Priority priority, StampedFrame frame) {
  Queue& queue = queues_[priority];
  if (queue.size >= capacity) return false;
  std::vector<std::uint8_t> bytes{frame.bytes.begin(), frame.bytes.end()};
  bytes.resize(std::max(bytes.size(), min_frame_size));
  queue.size += Bytes{std::ssize(bytes)};
  queue.frames.emplace_back(frame.time, std::move(bytes));
  waiting_.add(priority);
  return true;
}

std::optional<StampedFrame> HostQueues::front(Priority priority) const {
  if (!waiting_.has(priority)) return {};
  const auto& [time, bytes] = queues_.at(priority).frames.front();
  return StampedFrame{time, bytes};
}

void HostQueues::pop(Priority priority, const StampedFrame& front) {
  Queue& queue = queues_.at(priority);
  queue.size -= Bytes{std::ssize(front.bytes)};
  queue.frames.pop_front();
  waiting_.set(priority, !queue.frames.empty());
}

Program::Program(const FileDescriptor& socket, const PortSettings& settings, const LinkClock& clock, bool link_up,
                 int hub_doorbell)
    : doorbell_{open_eventfd()},
      refill_below_{outgoing_limit(settings) / 2},
      incoming_limit_{incoming_limit(settings)} {
  const FileDescriptor memory = make_port_memory();
  port_ = map_port(memory);
  port_->settings = settings;
  poll(clock, link_up);
  send_message(socket, bytes_of(Hello{}), std::array{memory.get(), hub_doorbell, doorbell_.get()});
}

PrioritySet Program::waiting_now() const {
  PrioritySet waiting;
  for (const Priority priority : PrioritySet::all()) waiting.set(priority, port_->outgoing[priority].used() > 0);
  return waiting;
}

bool Program::is_backed_up(Time wall) {
  const auto is_full = [&] { return port_->incoming.holds_at_least(incoming_limit_); };
  if (is_full()) {
    port_->hub_awaits_room = true;
    std::atomic_thread_fence(std::memory_order_seq_cst);  // pairs with Link::on_room_made's
  }
  backed_up_since_ = is_full() ? std::min(backed_up_since_, wall) : never;
  return backed_up_since_ != never && wall - backed_up_since_ < patience;
}

bool Program::poll(const LinkClock& clock, bool link_up) {
  // In this order the program's time never goes back.
  port_->origin.store(clock.origin, std::memory_order_relaxed);
  port_->limit.store(clock.limit, std::memory_order_release);
  bool wakes = port_->link_up.exchange(link_up) != link_up;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (port_->program_awaits_frames && port_->incoming.used() > 0) wakes |= port_->program_awaits_frames.exchange(false);
  for (const Priority priority : PrioritySet{port_->program_awaits_room}) {
    if (port_->outgoing[priority].used() < refill_below_) wakes |= port_->program_awaits_room.exchange(0) != 0;
  }
  if (wakes) signal_eventfd(doorbell_.get());
  const PrioritySet before = std::exchange(seen_, waiting_now());
  return !(seen_ - before).empty();
}

void Program::collect(HostCounters& counters) {
  for (std::size_t index = 0; index < port_->drops.size(); ++index) {
    const auto status = static_cast<nic::RxStatus>(index);
    const std::uint64_t frames = port_->drops[index].exchange(0);
    if (frames == 0) continue;
    const bool unclaimed = status == nic::RxStatus::unknown_qp || status == nic::RxStatus::qp_in_error;
    (unclaimed ? counters.frames_unclaimed : counters.drops["host_" + to_text(status)]) += frames;
  }
}

std::optional<QpReport> Program::take_report() {
  const std::optional<StampedFrame> record = port_->qp_reports.front();
  if (!record) return {};
  const auto report = load<QpReport>(record->bytes.data());
  port_->qp_reports.pop(*record);
  return report;
}

bool Program::prepare_to_sleep() {
  port_->hub_awaits_frames = (PrioritySet::all() - seen_).bits();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return (waiting_now() - seen_).empty();
}

}  // namespace weft::verbs
