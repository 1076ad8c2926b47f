#include <fmt/core.h>

#include <map>

#include "lab/report/report.hpp"

namespace weft::lab {

void write_hpcc_results(std::ostream& out, const Lab& lab, const Result& result) {
  constexpr unsigned first_source_port = 10'000;
  const auto address_of = [&](NodeId host) {
    return 0x0b00'0001 + (parse_unsigned(lab.topology.nodes()[host].name.substr(1)).value_or(0) << 8);
  };
  std::map<std::pair<NodeId, NodeId>, std::uint16_t> earlier_flows;
  std::multimap<Time, std::string> lines;
  for (FlowId id = 0; id < lab.flows.size(); ++id) {
    const Flow& given = lab.flows[id];
    const FlowResult& flow = result.flows[id];
    const auto source_port =
        static_cast<std::uint16_t>(first_source_port + earlier_flows[{given.from.host, given.to.host}]++);
    if (flow.state != FlowState::done) continue;
    lines.emplace(flow.end, fmt::format("{:08x} {:08x} {} {} {} {} {} {}\n", address_of(given.from.host),
                                        address_of(given.to.host), source_port, given.port, flow.size.count,
                                        flow.start.time_since_epoch().count(), (flow.end - flow.start).count(),
                                        flow.ideal.count()));
  }
  for (const auto& [end, line] : lines) out << line;
}

}  // namespace weft::lab
