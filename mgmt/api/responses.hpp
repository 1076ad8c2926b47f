#pragma once

#include "mgmt/api/request.hpp"
#include "mgmt/show/switch_report.hpp"
#include "mgmt/sliced_executor.hpp"
#include "os/event_loop.hpp"

namespace weft::api {

/// Throws InputError if the request is for another switch.
void check_switch_named(const Request& request, const Controller& controller);

/// One switch's response on a topic, its metrics or a trace. Throws InputError.
Response respond(const Request& request, const Controller& controller, const SwitchReport& report,
                 const SlicedExecutor& executor = {});

/// Gives back the memory that a request has freed, which would otherwise stay resident. It waits a second on the
/// requests' loop, so that the response goes first.
void trim_soon(EventLoop& requests);
/// Calls trim_soon() if the response is large enough for that to matter.
void trim_after(const Response& response, EventLoop& requests);

}  // namespace weft::api
