#include "verbs/device/link.hpp"

#include <random>

#include "os/poller.hpp"
#include "os/unix_socket.hpp"

namespace weft::verbs {

Link::Link(const std::string& hub) : socket_{connect_abstract(hub)} {
  if (socket_.get() < 0)
    throw std::runtime_error{"its lab or its weft rdma has ended, or is in another network namespace"};
  // The search starts at a random slot, so that a packet for a program that has ended seldom finds another program.
  constexpr unsigned slots = 254;
  const unsigned first = std::random_device{}() % slots;
  for (unsigned tried = 0; tried < slots && slot_claim_.get() < 0; ++tried) {
    slot_ = static_cast<Slot>(1 + (first + tried) % slots);
    slot_claim_ = bind_abstract_name(slot_claim(slot_));
  }
  if (slot_claim_.get() < 0) throw std::runtime_error{"254 programs on this host have it open already"};

  Hello hello{.slot = slot_};
  std::string_view{program_invocation_short_name}.copy(hello.program.data(), hello.program.size());
  send_message(socket_, bytes_of(hello));
  UnixMessage welcome = receive_message(socket_);
  if (welcome.descriptors.size() != 3) {
    throw std::runtime_error{
        "weft turned this program away: it is another user's, of another version, or out of descriptors"};
  }
  port_ = map_port(welcome.descriptors[0]);
  hub_doorbell_ = std::move(welcome.descriptors[1]);
  own_doorbell_ = std::move(welcome.descriptors[2]);
  settings_ = port_->settings;
  limit_ = outgoing_limit(settings_);
}

Time Link::now() const {
  const Time limit = port_->limit.load(std::memory_order_acquire);
  return std::min(limit, Time{(monotonic_now() - port_->origin.load(std::memory_order_relaxed)) / settings_.dilation});
}

void Link::on_room_made() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!port_->hub_awaits_room || port_->incoming.used() > incoming_limit(settings_) / 2) return;
  if (port_->hub_awaits_room.exchange(false)) signal_eventfd(hub_doorbell_.get());
}

void Link::report(const QpReport& report) {
  unsent_reports_.push_back(report);
  send_reports();
}

bool Link::send_reports() {
  auto& ring = port_->qp_reports;
  while (!unsent_reports_.empty() && ring.push({{}, bytes_of(unsent_reports_.front())})) unsent_reports_.pop_front();
  if (ring.used() > SharedPort::report_capacity / 2) signal_eventfd(hub_doorbell_.get());
  return unsent_reports_.empty();
}

void Link::send(StampedFrame frame) {
  const Priority priority = settings_.priority_of(frame.bytes);
  auto& ring = port_->outgoing[priority];
  // Only the connection manager sends into a full ring, and it repeats what is lost.
  ring.push(frame);
  unannounced_.add(priority);
  full_.set(priority, ring.holds_at_least(limit_));
}

void Link::flush() {
  if (unannounced_.empty()) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const bool awaited = !(std::exchange(unannounced_, {}) & PrioritySet{port_->hub_awaits_frames}).empty();
  if (awaited && port_->hub_awaits_frames.exchange(0) != 0) signal_eventfd(hub_doorbell_.get());
}

bool Link::look() {
  const PrioritySet before = full_;
  if (before.empty()) return false;
  port_->program_awaits_room = before.bits();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const Priority priority : before) full_.set(priority, port_->outgoing[priority].used() >= limit_ / 2);
  if (full_ != before) port_->program_awaits_room = full_.bits();
  return full_ != before;
}

bool Link::prepare_to_sleep() {
  port_->program_awaits_frames = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return port_->incoming.used() == 0;
}

void Link::leave_teardown(std::uint32_t id, ByteView frame) {
  std::vector<std::uint8_t> message(sizeof id + frame.size());
  store(message.data(), id);
  std::ranges::copy(frame, message.begin() + sizeof id);
  send_message(socket_, message);
}

void Link::close_inherited() {
  for (FileDescriptor* inherited : {&slot_claim_, &socket_, &hub_doorbell_}) *inherited = FileDescriptor{};
}

}  // namespace weft::verbs
