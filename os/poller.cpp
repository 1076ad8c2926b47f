#include "os/poller.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <span>

namespace weft::verbs {
namespace {

using namespace std::chrono_literals;

void add(const FileDescriptor& epoll, int fd, std::uint32_t events) {
  epoll_event event{events, {.fd = fd}};
  checked(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event), "watch a descriptor");
}

/// The kernel's struct sched_attr, for which glibc 2.36 has no header.
struct SchedulerAttributes {
  std::uint32_t size = sizeof(SchedulerAttributes);
  std::uint32_t policy = 0;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::uint32_t priority = 0;
  std::uint64_t slice_ns = 0;
  std::array<std::uint64_t, 2> deadline_and_period{};
};

}  // namespace

Poller::Poller(FileDescriptor doorbell)
    : epoll_{checked(epoll_create1(EPOLL_CLOEXEC), "make an epoll")},
      doorbell_{std::move(doorbell)},
      alarm_{checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "make a timer")} {
  // Each ring is an edge, so they never need reading.
  for (const int fd : {doorbell_.get(), alarm_.get()}) add(epoll_, fd, EPOLLIN | EPOLLET);
}

FileDescriptor Poller::make_doorbell() {
  return FileDescriptor{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")};
}

void Poller::ring(int doorbell) { eventfd_write(doorbell, 1); }

void Poller::watch(int fd, std::function<void()> callback) {
  add(epoll_, fd, EPOLLIN);
  callbacks_[fd] = std::move(callback);
}

void Poller::forget(int fd) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  callbacks_.erase(fd);
}

bool Poller::wait(Time until) {
  const bool sleeps = until > wall_time();
  if (sleeps && until < alarm_at_) set_alarm(until);
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), sleeps ? -1 : 0);
  bool has_news = false;
  for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)))) {
    const int fd = event.data.fd;
    if (fd == alarm_.get()) alarm_at_ = never;
    has_news |= fd != alarm_.get();
    // A copy, since it may forget itself.
    if (const auto found = callbacks_.find(fd); found != callbacks_.end()) std::function{found->second}();
  }
  return has_news;
}

void Poller::set_alarm(Time wall) {
  const Duration since_boot = wall.time_since_epoch();
  const itimerspec once{{}, {since_boot / 1s, (since_boot % 1s).count()}};
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
  alarm_at_ = wall;
}

/// From Linux 6.12 a thread with a shorter slice may preempt one with a longer. Earlier kernels favour sleepers anyway.
void ask_for_prompt_wakeups(bool wanted) {
  SchedulerAttributes attributes;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != 0) return;
  attributes.slice_ns = wanted ? Duration{100us}.count() : 0;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace weft::verbs
