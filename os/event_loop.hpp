#pragma once

#include <functional>
#include <memory>

#include "base/units.hpp"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming): Boost's name
}

namespace weft {

/// A thread's loop. It keeps Boost.Asio's headers, which are slow to compile, out of its users.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  EventLoop();
  ~EventLoop();

  /// Calls back each time the descriptor becomes readable. The callback must read it empty. The descriptor stays
  /// the caller's, and must be open while the loop runs.
  void watch(int fd, Callback callback);
  void every(Duration period, Callback callback);
  /// The loop has one alarm, which each call replaces.
  void set_alarm(Duration delay, Callback callback);
  void post(Callback callback);
  /// Runs the callback on the loop, for a caller on another thread, and waits for it. Throws what the callback throws,
  /// or std::runtime_error if the loop has ended.
  void call(const Callback& callback);

  void run();
  void stop();

  boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
