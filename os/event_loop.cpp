#include "os/event_loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <future>
#include <list>

namespace weft {
namespace {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

struct Watch {
  asio::posix::stream_descriptor descriptor;
  EventLoop::Callback callback;

  void wait() {
    descriptor.async_wait(asio::posix::descriptor_base::wait_read, [this](ErrorCode error) {
      if (error) return;
      callback();
      wait();
    });
  }
};

struct Ticker {
  asio::steady_timer timer;
  Duration period;
  EventLoop::Callback callback;

  void wait() {
    timer.expires_after(period);
    timer.async_wait([this](ErrorCode error) {
      if (error) return;
      callback();
      wait();
    });
  }
};

}  // namespace

struct EventLoop::State {
  asio::io_context context{1};
  asio::steady_timer alarm{context};
  std::list<Watch> watches;
  std::list<Ticker> tickers;
  std::atomic<bool> has_ended = false;
};

EventLoop::EventLoop() : state_{std::make_unique<State>()} {}

EventLoop::~EventLoop() {
  for (Watch& watch : state_->watches) watch.descriptor.release();
}

void EventLoop::watch(int fd, Callback callback) {
  state_->watches.push_back({{state_->context, fd}, std::move(callback)});
  state_->watches.back().wait();
}

void EventLoop::every(Duration period, Callback callback) {
  state_->tickers.push_back({asio::steady_timer{state_->context}, period, std::move(callback)});
  state_->tickers.back().wait();
}

void EventLoop::set_alarm(Duration delay, Callback callback) {
  state_->alarm.expires_after(delay);
  state_->alarm.async_wait([ring = std::move(callback)](ErrorCode error) {
    if (!error) ring();
  });
}

void EventLoop::post(Callback callback) { asio::post(state_->context, std::move(callback)); }
void EventLoop::call(const Callback& callback) {
  std::exception_ptr failure;
  const auto finish = std::make_shared<std::promise<void>>();
  const std::future<void> done = finish->get_future();
  post([&callback, &failure, finish] {
    try {
      callback();
    } catch (...) {
      failure = std::current_exception();
    }
    finish->set_value();
  });
  while (done.wait_for(std::chrono::milliseconds{100}) == std::future_status::timeout) {
    if (state_->has_ended) throw std::runtime_error{"the switch is stopping"};
  }
  if (failure) std::rethrow_exception(failure);
}

void EventLoop::run() {
  const auto mark_end = [](State* state) { state->has_ended = true; };
  const std::unique_ptr<State, decltype(mark_end)> running{state_.get()};
  state_->context.run();
}

void EventLoop::stop() { state_->context.stop(); }
asio::io_context& EventLoop::context() { return state_->context; }

}  // namespace weft
