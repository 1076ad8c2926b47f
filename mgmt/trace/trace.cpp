#include "mgmt/trace/trace.hpp"

#include <nlohmann/json.hpp>

#include "mgmt/trace/tracer.hpp"

namespace weft {

Trace trace_frame(const Controller& controller, const SwitchReport& report, PortId ingress, ByteView frame) {
  return Tracer{controller, report}.run(ingress, frame);
}

Json describe_trace(const Controller& controller, PortId ingress, const Trace& trace) {
  const Layout& layout = controller.plan().layout;
  Json decisions = Json::array();
  for (const auto& [stage, text] : trace.decisions) decisions.push_back({{"stage", stage}, {"text", text}});
  return {{"switch", controller.plan().config.name},
          {"in", layout.ports[ingress].name},
          {"decisions", decisions},
          {"outcome", trace.outcome},
          {"out", trace.exit ? Json(layout.ports[*trace.exit].name) : Json()},
          {"reason", trace.reason ? Json(drop_reasons.at(static_cast<std::size_t>(*trace.reason)).name) : Json()},
          {"frame", trace.exit ? Json(fmt::format("{:02x}", fmt::join(trace.frame, ""))) : Json()}};
}

}  // namespace weft
