#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <memory>
#include <unordered_map>

#include "verbs/device/event_queue.hpp"
#include "verbs/device/regions.hpp"
#include "verbs/device/windows.hpp"

// The smaller things that a program makes. Each begins as the structure that the program sees.
namespace weft::verbs {

class CompletionQueue;
class Device;
class QueuePair;

/// Counts what depends on an object, which cannot be destroyed until the count is zero.
struct Shared {
  std::uint32_t users = 0;
};

/// One counted use of an object, which may be null.
class Use {
 public:
  explicit Use(Shared* shared) : shared_{shared} {
    if (shared_ != nullptr) ++shared_->users;
  }
  Use(const Use&) = delete;
  Use& operator=(Use&& other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~Use() {
    if (shared_ != nullptr) --shared_->users;
  }

 private:
  Shared* shared_;
};

/// Counts an object's events that the program has taken and not yet acknowledged. Destroying the object waits for them.
struct Eventful {
  std::uint32_t unacknowledged = 0;
};

struct AsyncEvent {
  ibv_async_event event;
  Eventful* about;  // null for the port
};

struct Domain : ibv_pd, Shared {
  explicit Domain(ibv_context* owner) : ibv_pd{owner, 0} {}
};

struct Region : ibv_mr {
  Region(Domain& domain, const Regions::Grant& given) : ibv_mr{}, use{nullptr} {
    lkey = rkey = Regions::of_process().add(given);
    show(domain, given);
  }
  ~Region() { Regions::of_process().remove(lkey); }

  void show(Domain& domain, const Regions::Grant& given) {
    context = domain.context;
    pd = &domain;
    addr = reinterpret_cast<void*>(given.start);
    length = given.length;
    use = Use{&domain};
    grant = given;
  }

  Use use;
  Regions::Grant grant;
};

struct Window : ibv_mw {
  Window(Domain& domain, ibv_mw_type wanted, Windows& all)
      : ibv_mw{domain.context, &domain, all.add(&domain, wanted), 0, wanted},
        use{&domain},
        windows{all},
        first_key{rkey} {}
  ~Window() { windows.remove(first_key); }

  Use use;
  Windows& windows;
  std::uint32_t first_key;  // the program may write to rkey
};

struct AddressHandle : ibv_ah {
  AddressHandle(Domain& domain, const roce::Path& way) : ibv_ah{domain.context, &domain, 0}, use{&domain}, path{way} {}

  Use use;
  roce::Path path;
};

struct Channel : ibv_comp_channel, Shared {
  explicit Channel(ibv_context* owner) : ibv_comp_channel{owner, -1, 0} { fd = events->fd(); }

  /// The events are shared with a thread that waits, which may outlive the channel.
  std::shared_ptr<EventQueue<CompletionQueue*>> events = std::make_shared<EventQueue<CompletionQueue*>>();
};

struct SharedQueue : ibv_srq, Shared, Eventful {
  SharedQueue(Domain& domain, const ibv_srq_init_attr& wanted) : ibv_srq{}, use{&domain}, limits{wanted.attr} {
    context = domain.context;
    srq_context = wanted.srq_context;
    pd = &domain;
    limits.srq_limit = 0;
  }
  ~SharedQueue();

  Use use;
  ibv_srq_attr limits;
  std::deque<roce::ReceiveRequest> requests;
};

template <typename Object>
class Owned {
 public:
  template <typename... Arguments>
  Object* make(Arguments&&... arguments) {
    require(objects_.size() < max_objects, ENOMEM);
    auto object = std::make_unique<Object>(std::forward<Arguments>(arguments)...);
    Object* const made = object.get();
    objects_.emplace(made, std::move(object));
    return made;
  }

  void destroy(Object& object) {
    if constexpr (std::is_base_of_v<Shared, Object>) require(object.users == 0, EBUSY);
    require(objects_.erase(&object) == 1);
  }

 private:
  std::unordered_map<Object*, std::unique_ptr<Object>> objects_;
};

/// One opening of the device. Closing it destroys what is left of its objects.
struct Context : verbs_context {
  explicit Context(Device& opened);
  ~Context();

  static Context& of(ibv_context* context) { return *static_cast<Context*>(verbs_get_ctx(context)); }

  void raise(ibv_event_type type, decltype(ibv_async_event::element) element, Eventful* about) const {
    events->push({{element, type}, about});
  }
  void withdraw_events(const Eventful& about) const {
    events->extract([&](const AsyncEvent& event) { return event.about == &about; });
  }

  Device& device;
  std::shared_ptr<EventQueue<AsyncEvent>> events = std::make_shared<EventQueue<AsyncEvent>>();
  // Each kind of object comes before the kinds that depend on it.
  Owned<Domain> domains;
  Owned<Region> regions;
  Owned<Window> windows;
  Owned<AddressHandle> address_handles;
  Owned<Channel> channels;
  Owned<CompletionQueue> completion_queues;
  Owned<SharedQueue> shared_queues;
  Owned<QueuePair> queue_pairs;
};

inline SharedQueue::~SharedQueue() { Context::of(context).withdraw_events(*this); }

}  // namespace weft::verbs
