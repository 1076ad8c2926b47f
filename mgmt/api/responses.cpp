#include "mgmt/api/responses.hpp"

#include <malloc.h>

#include <nlohmann/json.hpp>

#include "mgmt/api/metrics.hpp"
#include "mgmt/trace/trace.hpp"

namespace weft::api {

void check_switch_named(const Request& request, const Controller& controller) {
  const std::string& name = controller.plan().config.name;
  if (!request.switch_name.empty() && lower_case(request.switch_name) != lower_case(name))
    throw InputError{"this is the switch " + name + ", and no lab that has " + quote(request.switch_name)};
}

Response respond(const Request& request, const Controller& controller, const SwitchReport& report,
                 const SlicedExecutor& executor) {
  check_switch_named(request, controller);
  if (request.route == "metrics") {
    Metrics metrics;
    metrics.add_switch(controller, report, executor);
    return metrics.response();
  }
  if (request.route == "trace") {
    const Json wanted = read_trace_request(request.body);
    const PortId port = find_port(controller.plan().config, wanted.at("port").get<std::string>());
    const Trace trace =
        executor.fetch([&] { return trace_frame(controller, report, port, frame_for(wanted, controller, port)); });
    return Response::of(Json::array({describe_trace(controller, port, trace)}));
  }
  return {.body = topic_text(request.route, controller, report, RouteMatch::parse(request.match), executor)};
}

void trim_soon(EventLoop& requests) {
  requests.set_alarm(std::chrono::seconds{1}, [] { malloc_trim(0); });
}

void trim_after(const Response& response, EventLoop& requests) {
  if (std::ssize(response.body) > megabytes(1).count) trim_soon(requests);
}

}  // namespace weft::api
