#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render/render.hpp"
#include "config/switch_file.hpp"
#include "mgmt/api/responses.hpp"
#include "mgmt/capture/capture.hpp"
#include "mgmt/show/topics.hpp"
#include "packet/heap_pool.hpp"
#include "switch/virtual_switch.hpp"

namespace weft {
namespace {

std::string frame_in_capture(const TraceOptions& options) {
  CaptureReader capture{options.capture};
  for (std::size_t number = 1; std::optional<CapturedFrame> frame = capture.next_as_captured(); ++number) {
    if (number < options.number) continue;
    if (frame->other_link_type)
      throw InputError{fmt::format("frame {} of {} is not Ethernet; choose another", number, options.capture.string())};
    // No decision rests on what a snap length cuts off, but for a tunnel's checksum.
    frame->bytes.resize(std::min(frame->length, max_frame_size + 1));
    return fmt::format("{:02x}", fmt::join(frame->bytes, ""));
  }
  throw InputError{fmt::format("{} has no frame {}; weft decode lists them", options.capture.string(), options.number)};
}

/// Traces a frame through a switch that is not running, with the tables that its file gives it and idle queues.
Json trace_in_file(const TraceOptions& options, const std::string& request) {
  HeapPool pool;
  VirtualSwitch node{plan_switch(load_switch_config(options.file, options.overrides)), pool};
  return parse_json(api::respond({"trace", {}, {}, request}, node.controller(), node.report({})).body);
}

}  // namespace

int trace_command(const TraceOptions& options) {
  Json request{{"port", options.port}};
  for (const auto& [key, value] : options.fields) {
    if (!value.empty()) request[key] = value;
  }
  if (!options.capture.empty()) request["frame"] = frame_in_capture(options);
  const std::string body = json_text(request);
  const Json hops = !options.file.empty() ? trace_in_file(options, body)
                                          : ApiClient{options.socket, ApiClient::Wanted::any}.post(
                                                ApiClient::route_to("trace", options.switch_name), body);
  if (options.json) {
    std::cout << render_json(hops);
    return exit_done;
  }
  for (const Json& hop : hops) {
    std::cout << hop.at("switch").get<std::string>() << '\n';
    for (const Json& decision : hop.at("decisions")) {
      std::cout << fmt::format("  {:<12}{}\n", decision.at("stage").get<std::string>(),
                               decision.at("text").get<std::string>());
    }
  }
  return exit_done;
}

}  // namespace weft
