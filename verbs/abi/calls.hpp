#pragma once

#include "verbs/device/device.hpp"

// How exported calls take the lock and report failure. Nothing may be thrown into a program.
namespace weft::verbs {

/// Returns 0 or an errno, which it also sets.
int error_of(auto call) {
  try {
    call();
    return 0;
  } catch (const std::system_error& refusal) {
    return errno = refusal.code().value();
  } catch (const std::bad_alloc&) {
    return errno = ENOMEM;
  } catch (const std::exception&) {
    return errno = EINVAL;
  }
}

int minus_one_on_error(auto call) { return error_of(call) == 0 ? 0 : -1; }

auto null_on_error(auto call) {
  decltype(call()) made = nullptr;
  error_of([&] { made = call(); });
  return made;
}

/// Makes `call(Context&)` a call that holds the lock.
auto locking(ibv_context* context, auto call) {
  return [context, call] {
    Context& own = Context::of(context);
    const Device::Lock lock{own.device};
    return call(own);
  };
}

/// A copy of the device's addresses, for a call that goes on without the lock.
inline Addresses addresses_of(ibv_context* context) {
  return locking(context, [](Context& own) { return own.device.current_addresses(); })();
}

/// A child process may tidy up what it inherited, which changes nothing for its parent.
template <typename Object>
int destroy(ibv_context* context, Owned<Object> Context::* owned, Object& object) {
  Context& own = Context::of(context);
  if (own.device.is_inherited()) return 0;
  return error_of([&] {
    Device::Lock lock{own.device};
    if constexpr (std::is_base_of_v<Eventful, Object>) lock.await_acknowledgement(object);
    if constexpr (std::is_same_v<Object, Region>) require(!own.device.windows().has_bound_to(object.lkey), EBUSY);
    (own.*owned).destroy(object);
  });
}

/// Waits for an event, and shows it to `take` under the lock. A thread may be cancelled while it waits.
template <typename Event>
int await_event(Device& device, const std::shared_ptr<EventQueue<Event>>& source, auto take) {
  std::shared_ptr<EventQueue<Event>> queue;
  for (bool taken = false; !taken;) {
    const int error = error_of([&] {
      const Device::Lock lock{device, Device::Lock::Reader{}};
      if (!queue) queue = source;
      taken = queue && !queue->empty();
      if (taken) take(queue->pop());
    });
    if (error != 0) return -1;
    // The call behaves as if it had come just before its channel was destroyed.
    while (!queue) pause();
    if (!taken && !queue->await()) return -1;
  }
  return 0;
}

inline ibv_qp_init_attr_ex extended(const ibv_qp_init_attr& plain, ibv_pd* domain) {
  ibv_qp_init_attr_ex wanted{};
  std::memcpy(&wanted, &plain, offsetof(ibv_qp_init_attr_ex, comp_mask));
  wanted.comp_mask = IBV_QP_INIT_ATTR_PD;
  wanted.pd = domain;
  return wanted;
}

/// A window of type 1 is bound only by ibv_bind_mw().
inline void require_type_2(const ibv_send_wr& request) {
  require(request.opcode != IBV_WR_BIND_MW ||
          (request.bind_mw.mw != nullptr && request.bind_mw.mw->type == IBV_MW_TYPE_2));
}

// The calls that programs reach through a context's or a queue pair's tables.
void add_completion_calls(Context& context);
void add_queue_calls(Context& context);
void add_window_calls(Context& context);
void add_builder_calls(ibv_qp_ex& qp);

/// The device must be locked.
Context& open_context(Device& device);

}  // namespace weft::verbs
