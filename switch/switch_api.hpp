#pragma once

#include "mgmt/api/server.hpp"
#include "mgmt/history/config_manager.hpp"
#include "switch/control_plane.hpp"

namespace weft {

/// Responds to a live switch's API requests, on the requests' thread.
class SwitchApi {
 public:
  /// The arguments must outlive it.
  SwitchApi(EventLoop& request_loop, ConfigManager& config, LiveHardware& hardware, WorkerPool& workers,
            ControlPlane& control)
      : request_loop_{request_loop}, config_{config}, hardware_{hardware}, workers_{workers}, control_{control} {}

  /// A request that needs the shards' counters gets its reply later, from the requests' loop.
  void handle(const api::Request& request, const api::Server::Reply& reply);

 private:
  api::Response change_or_capture(const api::Request& request);
  void collect_reports(const api::Request& request, const api::Server::Reply& reply);
  void respond_with(const WorkerPool::Reports& reports, const api::Request& request, const api::Server::Reply& reply);

  EventLoop& request_loop_;
  ConfigManager& config_;
  LiveHardware& hardware_;
  WorkerPool& workers_;
  ControlPlane& control_;
};

}  // namespace weft
