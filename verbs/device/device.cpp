#include "verbs/device/device.hpp"

#include <cstdio>

#include "os/files.hpp"
#include "verbs/cm/manager.hpp"
#include "verbs/device/background_thread.hpp"
#include "verbs/device/queue_pair.hpp"
#include "verbs/hub/identity.hpp"

namespace weft::verbs {
namespace {

using namespace std::chrono_literals;

/// The most frames that are received between two chances to answer them.
constexpr std::size_t frames_at_once = 32;
/// The thread's longest sleep is below the usual ACK timeout, so that starting a timeout need not wake the thread.
constexpr Duration longest_sleep = 50ms;
/// Empty polls this close together are a spin. It may stop unannounced, so the thread looks in this often.
constexpr Duration spin_gap = 200us;
constexpr Duration spin_check_interval = 1ms;

constinit std::mutex making;
constinit Device* own_device = nullptr;

std::string find_hub() {
  if (const char* const given = std::getenv(hub_variable)) return given;
  if (std::string name = read_word(std::string{device_folder} + "/" + hub_file); !name.empty()) return name;
  throw std::runtime_error{"run the program under weft exec or weft rdma, and keep its environment"};
}

/// The hub obeys pauses, which reach the NIC as full rings.
nic::NicProfile profile_for(const PortSettings& settings, const CongestionScheme& scheme) {
  const Notification notification = scheme.notification().value_or(Notification{});
  return {.speed = settings.speed,
          .congestion = &scheme,
          .cnp_priority = settings.by_dscp[static_cast<std::size_t>(notification.dscp)]};
}

}  // namespace

Context::Context(Device& opened) : verbs_context{}, device{opened} {
  sz = sizeof(verbs_context);
  context.device = &opened;
  context.cmd_fd = -1;
  context.async_fd = events->fd();
  context.num_comp_vectors = 1;
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;
}

Context::~Context() = default;

Device::Lock::Lock(Device& device) : device_{device} {
  require(!device.inherited_, ENODEV);
  held_ = std::unique_lock{device.mutex_};
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable_);
}

Device::Lock::Lock(Device& device, Reader /*reader*/) : Lock{announce_reader(device)} {
  ++device.readers_served_;
  device.acknowledged_.notify_all();
}

Device& Device::Lock::announce_reader(Device& device) {
  ++device.readers_come_;
  return device;
}

Device::Lock::~Lock() {
  held_.unlock();
  pthread_setcancelstate(cancellable_, nullptr);
}

void Device::Lock::await_acknowledgement(const Eventful& object) {
  const std::uint64_t readers = device_.readers_come_;
  device_.acknowledged_.wait(held_, [&] { return device_.readers_served_ >= readers && object.unacknowledged == 0; });
}

Device* Device::of_process() {
  const std::lock_guard lock{making};
  if (own_device != nullptr) return own_device;
  try {
    std::unique_ptr<Device> made{new Device{find_hub()}};
    start_background_thread(device_name, [device = made.get()] { device->serve(); });
    watch_forks();
    std::atexit(report_at_exit);
    return own_device = made.release();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: there is no weft0: %s\n", error.what());
    return nullptr;
  }
}

/// The thread that exits may hold a lock already, as in a signal's handler.
void Device::report_at_exit() {
  const std::unique_lock made{making, std::try_to_lock};
  if (!made || own_device == nullptr) return;
  const std::unique_lock held{own_device->mutex_, std::try_to_lock};
  if (held) own_device->queue_pairs_.report(monotonic_now());
}

/// A child cannot use its parent's objects, as with a card. It may open a device of its own.
void Device::watch_forks() {
  static constinit bool watching = false;
  static constinit Device* parents_device = nullptr;  // so that a leak check finds it in use
  if (std::exchange(watching, true)) return;
  const auto before = [] {
    making.lock();
    if (own_device != nullptr) own_device->mutex_.lock();
  };
  static constexpr auto after = [] {
    if (own_device != nullptr) own_device->mutex_.unlock();
    making.unlock();
  };
  const auto in_child = [] {
    after();
    if (own_device == nullptr) return;
    Regions::of_process().forget_in_child();
    parents_device = std::exchange(own_device, nullptr);
    parents_device->inherited_ = true;
    parents_device->link_.close_inherited();
    parents_device->manager_->close_inherited();
  };
  pthread_atfork(before, after, in_child);
}

Device::Device(const std::string& hub)
    : ibv_device{{}, IBV_NODE_CA, IBV_TRANSPORT_IB, {}, {}, {}, {}},
      link_{hub},
      poller_{link_.take_doorbell()},
      address_watch_{link_.settings().interface, Netlink{}, Netlink{}},
      addresses_{link_.settings()},
      congestion_{link_.settings().congestion.make_scheme()},
      nic_{profile_for(link_.settings(), *congestion_), no_memory_, *this},
      queue_pairs_{link_},
      manager_{std::make_unique<Manager>(*this)} {
  poller_.watch(link_.socket(), [this] { on_hub_gone(); });
  addresses_.update(address_watch_);
  std::string_view{device_name}.copy(name, sizeof name);
  std::string_view{device_name}.copy(dev_name, sizeof dev_name);
  std::string_view{device_folder}.copy(dev_path, sizeof dev_path);
  std::string_view{device_folder}.copy(ibdev_path, sizeof ibdev_path);
}

Device::~Device() = default;

void Device::serve() {
  while (true) {
    Time wake;
    {
      const Lock lock{*this};
      thread_wakes_at_ = long_ago;
      const Time wall = monotonic_now();
      run_timers(wall);
      program_spins_ = program_spins_ && wall - last_empty_poll_ < spin_gap;
      if (progress() || (!program_spins_ && !link_.prepare_to_sleep())) continue;
      Duration sleep = time_to_next_work();
      if (wall - last_empty_poll_ < longest_sleep) sleep = std::min(sleep, spin_check_interval);
      wake = thread_wakes_at_ = monotonic_now() + sleep;
    }
    poller_.wait(wake);
  }
}

void Device::run_timers(Time wall) {
  if (const bool up = has_hub_ && link_.is_up(); std::exchange(up_, up) != up) {
    raise_on_all_contexts(up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
  }
  manager_->run_timers();
  if (wall < queue_pairs_.next_report()) return;
  queue_pairs_.report(wall);
  current_addresses();
}

const Addresses& Device::current_addresses() {
  if (addresses_.update(address_watch_)) raise_on_all_contexts(IBV_EVENT_GID_CHANGE);
  return addresses_;
}

void Device::on_poll(bool will_poll_again) {
  if (!will_poll_again) {
    if (std::exchange(program_spins_, false) && !link_.prepare_to_sleep()) wake_thread();
    return;
  }
  const Time wall = monotonic_now();
  if (wall - std::exchange(last_empty_poll_, wall) >= spin_gap || std::exchange(program_spins_, true)) return;
  link_.cancel_wakeup();
  if (thread_wakes_at_ > wall + spin_check_interval) wake_thread();
}

void Device::wake_thread() {
  if (std::exchange(thread_wakes_at_, long_ago) != long_ago) signal_eventfd(poller_.doorbell());
}

/// The wall time until the thread has work. Frames fall due while half of the lookahead is left.
Duration Device::time_to_next_work() {
  const std::int64_t dilation = settings().dilation;
  const Time link_now = link_.now();
  const Time due = std::min(nic_.next_deadline(link_.full()), link_now + longest_sleep / dilation);
  const Duration for_nic = (due - link_now) * dilation - lookahead / 2;
  return std::min(for_nic, std::min(manager_->next_deadline(), queue_pairs_.next_report()) - monotonic_now());
}

Time Device::now() { return now_ = std::max(now_, link_.now()); }

bool Device::progress() {
  if (link_.has_incoming()) unmap_watch::await_reports();
  const bool more = link_.receive(frames_at_once, [&](const StampedFrame& frame) { receive(frame); });
  transmit();
  return more;
}

void Device::receive(const StampedFrame& frame) {
  now_ = std::max(now_, frame.time);
  const IpView ip = IpView::in_untagged({const_cast<std::uint8_t*>(frame.bytes.data()), frame.bytes.size()});
  const roce::Bth* const bth = roce::bth_in(ip);
  if (bth == nullptr) return;
  queue_pairs_.note_traffic();
  if (bth->dest_qp() == cm::management_qp) return manager_->receive(frame.bytes, roce::parse(ip));
  QueuePair* const qp = queue_pairs_.find(bth->dest_qp());
  if (qp == nullptr || !qp->admits_packet(ip.family()))
    return link_.count_drop(qp == nullptr ? nic::RxStatus::unknown_qp : nic::RxStatus::wrong_peer);
  const nic::RxStatus status = nic_.receive(frame.bytes, frame.bytes.size(), now_);
  if (status != nic::RxStatus::accepted) return link_.count_drop(status);
  if (roce::traits_of(bth->opcode).kind == roce::Kind::write) reply_watch_.on_peers_write();
  if (qp->take_first_arrival()) manager_->on_data(qp->number());
}

void Device::transmit() {
  link_.look();
  do {
    const Time link_now = link_.now();
    const Time horizon = link_now + lookahead / settings().dilation;
    now_ = std::max(now_, link_now);
    for (Time due; (due = nic_.next_deadline(link_.full())) <= std::max(horizon, now_);) {
      now_ = std::max(now_, due);
      if (!nic_.transmit(now_, link_, link_.full())) continue;
      link_.send_claimed(now_);
      queue_pairs_.note_traffic();
    }
    link_.flush();
  } while (link_.look());

  if (thread_wakes_at_ != long_ago && monotonic_now() + time_to_next_work() + lookahead / 4 < thread_wakes_at_)
    wake_thread();
}

void Device::on_hub_gone() {
  const Lock lock{*this};
  poller_.forget(link_.socket());
  has_hub_ = false;
  raise_on_all_contexts(IBV_EVENT_DEVICE_FATAL);
  queue_pairs_.fail_all();
  manager_->on_device_gone();
}

void Device::raise_on_all_contexts(ibv_event_type type) {
  for (const auto& context : contexts_) context->raise(type, {.port_num = the_port}, nullptr);
}

Context& Device::open() {
  current_addresses();  // so that the new context is told of no earlier change
  return *contexts_.emplace_back(std::make_unique<Context>(*this));
}

void Device::close(Context& context) {
  std::erase_if(contexts_, [&](const auto& each) { return each.get() == &context; });
}

void Device::acknowledge(Eventful& object, std::uint32_t events) {
  object.unacknowledged -= std::min(events, object.unacknowledged);
  acknowledged_.notify_all();
}

void Device::on_completion(roce::QpNumber qp, const roce::Completion& completion, Time now) {
  queue_pairs_.find(qp)->on_completion(completion, now);
}

void Device::on_error(roce::QpNumber qp, roce::Status cause, Time /*now*/) { queue_pairs_.find(qp)->on_error(cause); }

}  // namespace weft::verbs
