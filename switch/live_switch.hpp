#pragma once

#include <functional>
#include <vector>
#include "switch/live_reconfiguration.hpp"
#include "switch/switch_api.hpp"

namespace weft {

struct LiveOptions {
  std::size_t workers = 1;
  std::vector<unsigned> cores;  // one for each worker, or none
  bool spin = false;
  Eal::Options eal;
  api::Endpoints endpoints;
};

/// A whole switch on real devices. Its workers forward from the moment it is made, and the thread that calls run() is
/// its control thread. API requests and changes of configuration have a thread of their own, so that they never hold up
/// BGP or ARP.
class LiveSwitch {
 public:
  /// `config` is that of the manager's running source. The manager must outlive the switch.
  LiveSwitch(const SwitchConfig& config, const LiveOptions& options, ConfigManager& manager);
  ~LiveSwitch() { workers_.stop(); }

  /// Returns once `stop_fd` is readable. `reload_fd` is a signalfd, and each signal calls `reload` on the requests'
  /// thread.
  void run(int stop_fd, int reload_fd, const std::function<void()>& reload);

 private:
  void serve_requests(int stop_fd, int reload_fd, const std::function<void()>& reload);

  // Members are destroyed from the bottom up, so packets are freed before their pool.
  ConfigManager& manager_;
  Doorbell device_bell_;
  EventLoop control_loop_;
  EventLoop request_loop_;
  api::Server server_;
  LiveHardware hardware_;
  WorkerPool workers_{hardware_};
  ControlPlane control_{control_loop_, hardware_, workers_};
  LinkMonitor links_{control_loop_, device_bell_, hardware_, control_};
  LiveReconfiguration reconfiguration_{request_loop_, hardware_, workers_, control_, links_};
  SwitchApi api_{request_loop_, manager_, hardware_, workers_, control_};
};

}  // namespace weft
