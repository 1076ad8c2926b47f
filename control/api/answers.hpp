#pragma once

#include "control/api/request.hpp"
#include "control/switch_report.hpp"
#include "control/turns.hpp"

namespace weft::api {

/// Throws InputError if the request is for another switch.
void check_switch_named(const Request& request, const Controller& controller);

/// One switch's answer on a topic, its metrics or a trace. Throws InputError.
Answer answer_about(const Request& request, const Controller& controller, const SwitchReport& report,
                    const Turns& turns = {});

}  // namespace weft::api
