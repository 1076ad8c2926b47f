#pragma once

#include "lab/live/lab_operator.hpp"
#include "mgmt/api/server.hpp"
#include "os/event_loop.hpp"

namespace weft::lab {

/// Serves a live lab's API. Requests have a thread of their own, so that none stops the lab's clock or its traffic.
class LabApi {
 public:
  /// All arguments but `endpoints` must outlive this object. Throws InputError if a socket cannot be made.
  LabApi(LiveLab& live, const LivePlan& plan, ConfigManager& config, const api::Endpoints& endpoints);

  /// Runs the lab on the caller's thread, and answers requests, until the lab stops.
  void run_lab();

 private:
  void serve_requests();
  api::Response handle(const api::Request& request);

  LiveLab& live_;
  EventLoop requests_;
  LabOperator operator_;
  api::Server server_;
};

}  // namespace weft::lab
