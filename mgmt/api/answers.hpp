#pragma once

#include "mgmt/api/request.hpp"
#include "mgmt/show/switch_report.hpp"
#include "mgmt/turns.hpp"
#include "os/event_loop.hpp"

namespace weft::api {

/// Throws InputError if the request is for another switch.
void check_switch_named(const Request& request, const Controller& controller);

/// One switch's answer on a topic, its metrics or a trace. Throws InputError.
Answer answer_about(const Request& request, const Controller& controller, const SwitchReport& report,
                    const Turns& turns = {});

/// Gives back the memory that a request has freed, which would otherwise stay resident. It waits a second on the
/// requests' loop, so that the answer goes first.
void trim_soon(EventLoop& requests);
/// The same, if the answer is large enough for that to matter.
void trim_after(const Answer& answer, EventLoop& requests);

}  // namespace weft::api
