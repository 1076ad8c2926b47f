#include "os/poller.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <span>

namespace weft {
namespace {

using namespace std::chrono_literals;

void add(const FileDescriptor& epoll, int fd, std::uint32_t events) {
  epoll_event event{events, {.fd = fd}};
  checked(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event), "watch a descriptor");
}

}  // namespace

Poller::Poller(FileDescriptor doorbell)
    : epoll_{checked(epoll_create1(EPOLL_CLOEXEC), "make an epoll")},
      doorbell_{std::move(doorbell)},
      alarm_{checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "make a timer")} {
  // Both are edge-triggered, so they never need reading.
  for (const int fd : {doorbell_.get(), alarm_.get()}) add(epoll_, fd, EPOLLIN | EPOLLET);
}

void Poller::watch(int fd, std::function<void()> callback) {
  add(epoll_, fd, EPOLLIN);
  callbacks_[fd] = std::move(callback);
}

void Poller::forget(int fd) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  callbacks_.erase(fd);
}

bool Poller::wait(Time until) {
  const bool sleeps = until > monotonic_now();
  if (sleeps && until < alarm_at_) set_alarm(until);
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), sleeps ? -1 : 0);
  bool has_news = false;
  for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)))) {
    const int fd = event.data.fd;
    if (fd == alarm_.get()) alarm_at_ = never;
    has_news |= fd != alarm_.get();
    // The callback is copied, since it may forget its own descriptor.
    if (const auto found = callbacks_.find(fd); found != callbacks_.end()) std::function{found->second}();
  }
  return has_news;
}

void Poller::set_alarm(Time when) {
  const Duration since_boot = when.time_since_epoch();
  const itimerspec once{{}, {since_boot / 1s, (since_boot % 1s).count()}};
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
  alarm_at_ = when;
}

}  // namespace weft
