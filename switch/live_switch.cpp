#include "switch/live_switch.hpp"

#include <sys/signalfd.h>

#include <algorithm>
#include <future>

#include "dataplane/devices.hpp"
#include "mgmt/api/answers.hpp"
#include "os/link_monitor.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

/// For the devices that do not announce a change.
constexpr Duration link_check_period = std::chrono::milliseconds{100};
constexpr std::size_t events_per_turn = 1024;
constexpr std::size_t max_postponed = 262'144;

Layout copy_of(const Layout& layout) {
  Layout copy;
  copy.become(layout);
  return copy;
}

}  // namespace

LiveSwitch::LiveSwitch(const SwitchConfig& config, const LiveOptions& options, ConfigManager& keeper)
    : keeper_{keeper},
      api_{options.doors,
           {},
           [this](const api::Request& request, const api::Server::Reply& reply) {
             requests_.post([this, request, reply] { ask(request, reply); });
           }},
      hardware_{config, options.workers, options.eal, link_bell_},
      layout_{copy_of(hardware_.plan().layout)},
      link_monitor_{open_link_monitor()},
      exchange_{hardware_.plan().layout.qos},
      mailboxes_(options.workers),
      backlogs_{options.workers},
      for_switch_over_{options.workers},
      bgp_sockets_{loop_, hardware_.plan()},
      captures_{{{&hardware_.plan(), [this](ShardId shard, Taps taps) { backlogs_.send(shard, std::move(taps)); }}}},
      controller_{hardware_.plan(), hardware_.pool(), *this, &bgp_sockets_} {
  const SwitchPlan& plan = hardware_.plan();
  for (const std::string& warning : plan.warnings) log_warning("{}", warning);
  log_info("{}: ports {}, workers {}, buffer {}, {}; socket {}", config.name, config.ports.size(), options.workers,
           to_text(plan.layout.qos.buffer), Eal::has_hugepages() ? "hugepages" : "no hugepages",
           options.doors.socket.string());
  link_bell_.arm();
  take_links(hardware_.devices(), true);
  deliver_updates();

  const WorkerContext context{layout_,    exchange_,     hardware_.pool(), hardware_.devices(),
                              mailboxes_, control_bell_, options.spin};
  for (std::size_t id = 0; id < options.workers; ++id) {
    workers_.push_back(std::make_unique<Worker>(context, static_cast<ShardId>(id)));
    workers_.back()->start(options.cores.empty() ? std::nullopt : std::optional{options.cores[id]});
  }
  keeper_.start(*this);
}

void LiveSwitch::run(int stop_fd, int reload_fd, const std::function<void()>& reload) {
  bgp_sockets_.start(controller_, [this] { serve_workers(); });
  loop_.watch(control_bell_.fd(), [this] {
    control_bell_.silence();
    serve_workers();
  });
  loop_.watch(link_bell_.fd(), [this] {
    link_bell_.silence();
    check_links();
  });
  loop_.watch(link_monitor_.get(), [this] {
    drain_link_monitor(link_monitor_);
    check_links();
  });
  loop_.every(link_check_period, [this] {
    if (stand_in_) return bgp_sockets_.keep_sessions_alive();
    captures_.tidy();
    check_links();
  });
  serve_workers();

  std::future<void> requests = std::async(std::launch::async, [&] { serve_requests(stop_fd, reload_fd, reload); });
  try {
    api_.start();
    loop_.run();
  } catch (...) {
    requests_.stop();
    throw;
  }
  requests.get();
}

/// A request that is under way ends before the switch does.
void LiveSwitch::serve_requests(int stop_fd, int reload_fd, const std::function<void()>& reload) {
  pthread_setname_np(pthread_self(), "weft-requests");
  requests_.watch(stop_fd, [this] { requests_.stop(); });
  requests_.watch(reload_fd, [&] {
    for (signalfd_siginfo signal{}; read(reload_fd, &signal, sizeof signal) > 0;) reload();
  });
  requests_.every(link_check_period, [this] { keeper_.advance(); });
  try {
    requests_.run();
  } catch (...) {
    loop_.stop();
    throw;
  }
  loop_.post([this] { say_goodbye(); });
}

/// Peers are told, so that they need not wait out their hold time. That takes the workers a moment more.
void LiveSwitch::say_goodbye() {
  if (controller_.protocols() == nullptr) return loop_.stop();
  bgp_sockets_.shut_down();
  loop_.every(std::chrono::milliseconds{50}, [this] { loop_.stop(); });
}

void LiveSwitch::send(ShardId shard, Update update) {
  (stand_in_ ? for_switch_over_ : backlogs_).send(shard, std::move(update));
}

void LiveSwitch::deliver_updates() {
  for (std::size_t shard = 0; shard < mailboxes_.size(); ++shard) {
    std::deque<Update>& backlog = backlogs_.by_shard[shard];
    if (backlog.empty()) continue;
    while (!backlog.empty() && mailboxes_[shard].updates.try_push(backlog.front())) backlog.pop_front();
    mailboxes_[shard].worker_bell.ring();
  }
}

void LiveSwitch::serve_workers() {
  control_bell_.arm();
  const Time now = monotonic_now();
  deliver_updates();
  take_all_spent();
  const bool more = take_events(now);
  Time next = never;
  if (!stand_in_) {
    controller_.advance(now);
    for (const std::string& line : controller_.event_log().take_news()) log_info("{}", line);
    next = controller_.next_deadline();
  }
  deliver_updates();

  // A flood of events is taken in turns, so that requests and signals are still served.
  const Duration until_next = std::min<Duration>(std::max(next, now) - now, std::chrono::hours{1});
  loop_.set_alarm(more ? Duration{} : until_next, [this] { serve_workers(); });
}

/// Returns whether more are waiting.
bool LiveSwitch::take_events(Time now) {
  // Events make updates. While a worker is behind with those, events are left to overflow, since they recur.
  const auto is_long = [](const auto& backlog) { return backlog.size() > Mailbox::depth; };
  if (std::ranges::any_of(backlogs_.by_shard, is_long) || (stand_in_ && postponed_.size() > max_postponed))
    return false;

  if (!stand_in_ && !postponed_.empty()) {
    for (std::size_t taken = 0; taken < events_per_turn && !postponed_.empty(); ++taken) {
      controller_.on_event(postponed_.front(), now);
      postponed_.pop_front();
    }
    return true;
  }
  const auto take = [&](Event& event) {
    if (!stand_in_) return controller_.on_event(event, now);
    if (stand_in_->take(event, now)) postponed_.push_back(std::move(event));
  };
  bool more = false;
  for (Mailbox& mailbox : mailboxes_) {
    std::size_t taken = 0;
    while (taken < events_per_turn && mailbox.events.take_one(take)) ++taken;
    more |= taken == events_per_turn;
  }
  return more;
}

void LiveSwitch::take_all_spent() {
  for (Mailbox& mailbox : mailboxes_) {
    while (mailbox.spent.take_one([&](const Update& update) { take_spent(update); })) {
    }
  }
}

void LiveSwitch::take_spent(const Update& update) {
  const auto* collect = std::get_if<Collect>(&update);
  if (collect == nullptr) return;
  const auto query = std::ranges::find_if(
      queries_, [&](const Query& q) { return std::ranges::count(q.reports, collect->report) > 0; });
  if (--query->missing > 0) return;
  requests_.post([this, done = std::move(*query)] { answer(done); });
  queries_.erase(query);
}

void LiveSwitch::ask(const api::Request& request, const api::Server::Reply& reply) {
  if (ConfigManager::serves(request) || request.route == "capture") {
    return reply(api::Answer::from([&] {
      api::check_switch_named(request, controller_);
      if (ConfigManager::serves(request)) {
        api::trim_soon(requests_);
        return keeper_.answer(request);
      }
      const CaptureRequest question = CaptureRequest::parse(request.body);
      api::Answer stream;
      loop_.call([&] {
        stream = captures_.open(question, 0, Calendar::from({}));
        deliver_updates();
      });
      return stream;
    }));
  }

  Query query{request, reply, {}, mailboxes_.size()};
  for (std::size_t shard = 0; shard < mailboxes_.size(); ++shard)
    query.reports.push_back(std::make_shared<ShardReport>(hardware_.devices().size(), extras_for(request.route)));
  loop_.call([&] {
    for (const auto& device : hardware_.devices()) {
      if (device) device->read_statistics();
    }
    for (std::size_t shard = 0; shard < mailboxes_.size(); ++shard)
      backlogs_.send(static_cast<ShardId>(shard), Collect{query.reports[shard]});
    queries_.push_back(std::move(query));
    serve_workers();
  });
}

void LiveSwitch::answer(const Query& query) {
  // Ports were added while it was under way.
  if (query.reports.front()->traffic.counters.size() != hardware_.devices().size())
    return ask(query.request, query.reply);

  api::Answer answer = api::Answer::from([&] {
    SwitchReport report{controller_, query.reports};
    report.calendar = Calendar::from({});
    const MbufPool& pool = hardware_.pool();
    report.pool = PoolReport{pool.size(), pool.in_use(), pool.refusals()};
    return api::answer_about(query.request, controller_, report, turns_);
  });
  api::trim_after(answer, requests_);
  query.reply(std::move(answer));
}

void LiveSwitch::check_links() {
  if (!checks_links_) return;
  link_bell_.arm();
  take_links(hardware_.devices(), false) ? serve_workers() : deliver_updates();
}

/// For the ports that have a device here. Returns whether any link has changed. A new port's starts as up.
bool LiveSwitch::take_links(const Devices& devices, bool are_new) {
  std::vector<LinkChange> changes;
  std::vector<PortId> risen;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    if (!devices[index]) continue;
    const auto port = static_cast<PortId>(index);
    const Device::Link link = devices[port]->check_link();
    const bool was_up = controller_.link_up(port);
    const bool is_up = link != Device::Link::down;
    const bool has_fallen = was_up && (!is_up || (link == Device::Link::replaced && !are_new));
    if (has_fallen) changes.push_back({port, false});
    if (!is_up || (was_up && !has_fallen && !are_new)) continue;
    changes.push_back({port, true});
    risen.push_back(port);
  }
  if (changes.empty()) return false;
  for (const auto& [port, up] : changes)
    log_info("{}: link {}", hardware_.plan().layout.ports[port].name, up ? "up" : "down");
  controller_.on_links(changes, monotonic_now());
  controller_.greet_neighbors(risen);
  return true;
}

}  // namespace weft
