#include "node/live_switch.hpp"

#include <sys/signalfd.h>

#include <algorithm>

#include "control/api/answers.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/link_monitor.hpp"
#include "dataplane/log.hpp"

namespace weft {
namespace {

/// For the devices that do not announce a change.
constexpr Duration link_check_period = std::chrono::milliseconds{100};
constexpr std::size_t events_per_turn = 1024;

Layout copy_of(const Layout& layout) {
  Layout copy;
  copy.become(layout);
  return copy;
}

}  // namespace

LiveSwitch::LiveSwitch(const SwitchConfig& config, const LiveOptions& options, ConfigKeeper& keeper)
    : keeper_{keeper},
      api_{options.doors,
           {},
           [this](const api::Request& request, const api::Server::Reply& reply) {
             loop_.post([this, request, reply] { ask(request, reply); });
           }},
      hardware_{config, options.workers, options.eal, link_bell_},
      layout_{copy_of(hardware_.plan().layout)},
      link_monitor_{open_link_monitor()},
      exchange_{hardware_.plan().layout.qos},
      mailboxes_(options.workers),
      backlogs_(options.workers),
      bgp_sockets_{loop_, hardware_.plan()},
      captures_{{{&hardware_.plan(), [this](ShardId shard, Taps taps) { send(shard, std::move(taps)); }}}},
      controller_{hardware_.plan(), hardware_.pool(), *this, &bgp_sockets_} {
  const SwitchPlan& plan = hardware_.plan();
  for (const std::string& warning : plan.warnings) log_warning("{}", warning);
  log_info("{}: ports {}, workers {}, buffer {}, {}; socket {}", config.name, config.ports.size(), options.workers,
           to_text(plan.layout.qos.buffer), Eal::has_hugepages() ? "hugepages" : "no hugepages",
           options.doors.socket.string());
  link_bell_.arm();
  for (std::size_t port = 0; port < config.ports.size(); ++port) check_link(static_cast<PortId>(port), true);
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
  loop_.watch(stop_fd, [this] { say_goodbye(); });
  loop_.watch(reload_fd, [reload, reload_fd] {
    for (signalfd_siginfo signal{}; read(reload_fd, &signal, sizeof signal) > 0;) reload();
  });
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
    keeper_.advance();
    captures_.tidy();
    check_links();
  });
  serve_workers();
  api_.start();
  loop_.run();
}

/// Peers are told, so that they need not wait out their hold time. That takes the workers a moment more.
void LiveSwitch::say_goodbye() {
  if (controller_.protocols() == nullptr) return loop_.stop();
  if (std::exchange(stopping_, true)) return;
  bgp_sockets_.shut_down();
  loop_.every(std::chrono::milliseconds{50}, [this] { loop_.stop(); });
}

void LiveSwitch::send(ShardId shard, Update update) { backlogs_[shard].push_back(std::move(update)); }

void LiveSwitch::deliver_updates() {
  for (std::size_t shard = 0; shard < backlogs_.size(); ++shard) {
    std::deque<Update>& backlog = backlogs_[shard];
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
  bool more = false;
  for (std::size_t shard = 0; shard < mailboxes_.size(); ++shard) more |= take_events(static_cast<ShardId>(shard), now);
  controller_.advance(now);
  deliver_updates();
  for (const std::string& line : controller_.chronicle().take_news()) log_info("{}", line);
  // A flood of events is taken in turns, so that requests and signals are still served.
  const Duration until_next =
      std::min<Duration>(std::max(controller_.next_deadline(), now) - now, std::chrono::hours{1});
  loop_.set_alarm(more ? Duration{} : until_next, [this] { serve_workers(); });
}

/// Returns whether more are waiting.
bool LiveSwitch::take_events(ShardId shard, Time now) {
  // Events make updates. While a worker is behind with those, events are left to overflow, since they recur.
  if (std::ranges::any_of(backlogs_, [](const auto& backlog) { return backlog.size() > Mailbox::depth; })) return false;
  for (std::size_t taken = 0; taken < events_per_turn; ++taken) {
    if (!mailboxes_[shard].events.take_one([&](const Event& event) { controller_.on_event(event, now); })) return false;
  }
  return true;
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
  const Query done = std::move(*query);
  queries_.erase(query);
  // Ports were added while it was under way.
  if (collect->report->traffic.counters.size() != hardware_.devices().size())
    return loop_.post([this, done] { ask(done.request, done.reply); });
  done.reply(api::Answer::from([&] {
    SwitchReport report{controller_, done.reports};
    report.calendar = Calendar::from({});
    const MbufPool& pool = hardware_.pool();
    report.pool = PoolReport{pool.size(), pool.in_use(), pool.refusals()};
    return api::answer_about(done.request, controller_, report);
  }));
}

void LiveSwitch::ask(const api::Request& request, api::Server::Reply reply) {
  if (ConfigKeeper::serves(request) || request.route == "capture") {
    api::Answer answer = api::Answer::from([&] {
      api::check_switch_named(request, controller_);
      return ConfigKeeper::serves(request)
                 ? keeper_.answer(request)
                 : captures_.open(CaptureQuestion::parse(request.body), 0, Calendar::from({}));
    });
    serve_workers();
    return reply(std::move(answer));
  }
  for (const auto& device : hardware_.devices()) {
    if (device) device->read_statistics();
  }
  Query& query = queries_.emplace_back(Query{request, std::move(reply), {}, mailboxes_.size()});
  for (std::size_t shard = 0; shard < mailboxes_.size(); ++shard) {
    query.reports.push_back(std::make_shared<ShardReport>(hardware_.devices().size(), extras_for(request.route)));
    send(static_cast<ShardId>(shard), Collect{query.reports.back()});
  }
  serve_workers();
}

void LiveSwitch::check_links() {
  link_bell_.arm();
  bool changed = false;
  for (std::size_t port = 0; port < hardware_.devices().size(); ++port) {
    if (hardware_.devices()[port]) changed |= check_link(static_cast<PortId>(port), false);
  }
  changed ? serve_workers() : deliver_updates();
}

/// Returns whether it has changed. A new port's link starts as up.
bool LiveSwitch::check_link(PortId port, bool is_new) {
  const std::string& name = hardware_.plan().layout.ports[port].name;
  const Device::Link link = hardware_.devices()[port]->check_link();
  const bool is_up = link != Device::Link::down;
  const bool has_fallen = controller_.link_up(port) && (!is_up || (link == Device::Link::replaced && !is_new));
  if (has_fallen) {
    log_info("{}: link down", name);
    controller_.on_link(port, false, monotonic_now());
  }
  if (!is_up || (!is_new && controller_.link_up(port))) return has_fallen;
  log_info("{}: link up", name);
  controller_.on_link(port, true, monotonic_now());
  controller_.greet_neighbors(port);
  return true;
}

}  // namespace weft
