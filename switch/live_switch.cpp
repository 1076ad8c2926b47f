#include "switch/live_switch.hpp"

#include <future>
#include "os/log.hpp"
#include "os/signals.hpp"

namespace weft {

LiveSwitch::LiveSwitch(const SwitchConfig& config, const LiveOptions& options, ConfigManager& manager)
    : manager_{manager},
      server_{options.endpoints,
              {},
              [this](const api::Request& request, const api::Server::Reply& reply) {
                request_loop_.post([this, request, reply] { api_.handle(request, reply); });
              }},
      hardware_{config, manager.running(), options.workers, options.eal, device_bell_} {
  const SwitchPlan& plan = hardware_.plan();
  for (const std::string& warning : plan.warnings) log_warning("{}", warning);
  log_info("{}: ports {}, workers {}, buffer {}, {}; socket {}", config.name, config.ports.size(), options.workers,
           to_text(plan.layout.qos.buffer), Eal::has_hugepages() ? "hugepages" : "no hugepages",
           options.endpoints.socket.string());
  links_.report_new(hardware_.devices());
  workers_.start(options.cores, options.spin);
  manager_.start(reconfiguration_);
}

void LiveSwitch::run(int stop_fd, int reload_fd, const std::function<void()>& reload) {
  links_.start([this] { request_loop_.post([this] { reconfiguration_.follow_link_speeds(manager_.running()); }); });
  control_.start();
  std::future<void> requests = std::async(std::launch::async, [&] { serve_requests(stop_fd, reload_fd, reload); });
  try {
    server_.start();
    control_loop_.run();
  } catch (...) {
    request_loop_.stop();
    throw;
  }
  requests.get();
}

/// The requests' thread. A request that is under way ends before the switch does.
void LiveSwitch::serve_requests(int stop_fd, int reload_fd, const std::function<void()>& reload) {
  pthread_setname_np(pthread_self(), "weft-requests");
  request_loop_.watch(stop_fd, [this] { request_loop_.stop(); });
  request_loop_.watch(reload_fd, [&] {
    while (take_signal(reload_fd)) reload();
  });
  request_loop_.every(std::chrono::milliseconds{100}, [this] { manager_.advance(); });
  try {
    request_loop_.run();
  } catch (...) {
    control_loop_.stop();
    throw;
  }
  control_loop_.post([this] { control_.shut_down(); });
}

}  // namespace weft
