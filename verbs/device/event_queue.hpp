#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <deque>
#include <tuple>

#include "os/unix_socket.hpp"

namespace weft::verbs {

/// Events for a program, with a descriptor that is readable while there are some. All but await() need the device's
/// lock.
template <typename Event>
class EventQueue {
 public:
  EventQueue() { std::tie(reader_, writer_) = socket_pair(); }

  int fd() const { return reader_.get(); }
  bool empty() const { return events_.empty(); }
  std::size_t count(auto matches) const { return std::ranges::count_if(events_, matches); }

  void push(Event event) {
    if (events_.empty()) send(writer_.get(), "", 1, MSG_NOSIGNAL);
    events_.push_back(std::move(event));
  }

  Event pop() {
    Event event = std::move(events_.front());
    events_.pop_front();
    lower_if_empty();
    return event;
  }

  /// Takes out the events for which `matches(const Event&)`, in order.
  std::deque<Event> extract(auto matches) {
    std::deque<Event> taken;
    for (Event& event : std::exchange(events_, {})) (matches(event) ? taken : events_).push_back(std::move(event));
    if (!taken.empty()) lower_if_empty();
    return taken;
  }

  /// Waits as a read of the kernel's descriptor would: not at all under O_NONBLOCK, and through a signal only with
  /// SA_RESTART. Returns false with errno set.
  bool await() const {
    char flag = 0;
    return recv(reader_.get(), &flag, 1, MSG_PEEK) > 0;
  }

 private:
  void lower_if_empty() {
    char flag = 0;
    if (events_.empty()) recv(reader_.get(), &flag, 1, MSG_DONTWAIT);
  }

  FileDescriptor reader_;
  FileDescriptor writer_;
  std::deque<Event> events_;
};

}  // namespace weft::verbs
