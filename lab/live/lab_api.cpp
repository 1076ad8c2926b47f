#include "lab/live/lab_api.hpp"

#include "lab/live/lab_routes.hpp"
#include "mgmt/api/responses.hpp"

namespace weft::lab {

LabApi::LabApi(LiveLab& live, const LivePlan& plan, ConfigManager& config, const api::Endpoints& endpoints)
    : live_{live},
      operator_{live, plan, config},
      server_{endpoints, lab_routes(), [this](const api::Request& request, const api::Server::Reply& reply) {
                requests_.post([this, request, reply] { reply(handle(request)); });
              }} {}

void LabApi::run_lab() {
  std::future<void> requests = std::async(std::launch::async, [this] { serve_requests(); });
  const auto end_requests = [this] {
    live_.executor().close();
    requests_.stop();
  };
  try {
    server_.start();
    live_.run();
  } catch (...) {
    end_requests();
    throw;
  }
  end_requests();
  requests.get();
}

void LabApi::serve_requests() {
  pthread_setname_np(pthread_self(), "weft-requests");
  try {
    requests_.every(std::chrono::milliseconds{25}, [this] { operator_.advance(); });
    requests_.run();
  } catch (const LabEnded&) {
    return;
  } catch (...) {
    live_.executor().run([this] { live_.stop(); });
    throw;
  }
}

api::Response LabApi::handle(const api::Request& request) {
  api::Response response = api::Response::from([&] {
    try {
      return operator_.handle(request);
    } catch (const LabEnded& ended) {
      return api::Response::error(api::Status::unavailable, ended.what());
    }
  });
  if (ConfigManager::serves(request)) api::trim_soon(requests_);
  api::trim_after(response, requests_);
  return response;
}

}  // namespace weft::lab
