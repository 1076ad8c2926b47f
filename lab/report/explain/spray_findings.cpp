// Findings about what trimming and the edge transport did.

#include <fmt/core.h>

#include <algorithm>

#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {

void explain_trims(const Analysis& evidence, Findings& findings) {
  const Result& result = evidence.result;
  if (result.trims == 0) return;
  const auto worst =
      static_cast<WireId>(std::ranges::max_element(result.wires, {}, &WireResult::trims) - result.wires.begin());
  const auto ports = std::ranges::count_if(result.wires, [](const WireResult& wire) { return wire.trims > 0; });
  const std::string place =
      ports == 1 ? "all at " + evidence.name_of(worst)
                 : fmt::format("at {}, {} of them at {}", counted(ports, "port"),
                               percent(share_of(result.wires[worst].trims, result.trims)), evidence.name_of(worst));
  findings.push_back({"trims",
                      fmt::format("{} trimmed to headers, {}, whose queue peaked at {}. Each was reported at once and "
                                  "sent again.",
                                  counted(result.trims, "packet was", "packets were"), place,
                                  in_words(result.wires[worst].peak_queue)),
                      {evidence.name_of(worst)}});
}

void explain_edge_transport(const Analysis& evidence, Findings& findings) {
  const edge::TransportCounters& edge = evidence.result.edge;
  if (edge.frames_sent == 0) return;
  std::string text = fmt::format(
      "The edge transport sprayed {} between VTEPs and sent {} again. {} of them waited at the far edge for an earlier "
      "one, and no switch held more than {} for it.",
      counted(edge.frames_sent, "frame"), counted(edge.retransmits, "frame"),
      percent(share_of(edge.frames_reordered, edge.frames_released)), in_words(edge.peak_buffer_use));
  if (edge.refusals > 0) {
    text += fmt::format(" A congested host port refused {} until it had room.", counted(edge.refusals, "frame"));
  }
  text += fmt::format(" The hosts themselves sent {} again.",
                      evidence.result.retransmits == 0 ? "nothing" : counted(evidence.result.retransmits, "packet"));
  findings.push_back({"edge_transport", text});
}

}  // namespace weft::lab
