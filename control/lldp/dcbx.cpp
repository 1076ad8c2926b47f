#include "control/lldp/dcbx.hpp"

#include <fmt/format.h>

#include <utility>

#include "transport/roce/headers.hpp"

namespace weft::lldp {
namespace {

constexpr std::size_t fcs_size = 4;

/// A port's ETS tables, with a traffic class for each priority. The shares must add up to 100, so each takes what the
/// sum so far rounds to.
Ets ets_of(const PortProfile& port) {
  unsigned total = 0;
  for (const PriorityProfile& profile : port.priorities) total += profile.strict ? 0 : profile.weight;
  Ets tables;
  unsigned weights = 0;
  unsigned given = 0;
  for (const Priority priority : PrioritySet::all()) {
    tables.classes[priority] = priority;
    if (port.priorities[priority].strict) continue;
    weights += port.priorities[priority].weight;
    const unsigned due = (100 * weights + total / 2) / total;
    tables.percent[priority] = static_cast<std::uint8_t>(due - std::exchange(given, due));
    tables.algorithms[priority] = Ets::weighted;
  }
  return tables;
}

std::string in_words(PrioritySet priorities) {
  std::vector<Priority> list;
  for (const Priority priority : priorities) list.push_back(priority);
  if (list.empty()) return "no priority";
  return fmt::format("{} {}", list.size() == 1 ? "priority" : "priorities", fmt::join(list, ", "));
}

void compare_applications(const std::vector<Application>& theirs, const PortProfile& port,
                          std::vector<std::string>& found) {
  std::vector<Application> differing;
  PrioritySet lossy_roce;
  for (const Application& entry : theirs) {
    const bool is_roce = entry.protocol == roce::udp_port &&
                         (entry.selector == Application::udp_port || entry.selector == Application::any_port);
    if (is_roce && !port.lossless.empty() && !port.lossless.has(entry.priority)) lossy_roce.add(entry.priority);
    if (entry.selector == Application::dscp && entry.protocol < dscp_count && port.trust == Trust::dscp &&
        port.by_dscp[entry.protocol] != entry.priority)
      differing.push_back(entry);
  }
  if (!lossy_roce.empty()) found.push_back("it puts RoCE in " + in_words(lossy_roce) + ", where this port is lossy");
  if (differing.empty()) return;
  const Application& first = differing.front();
  found.push_back(
      fmt::format("it puts DSCP {} in priority {} and this port in {}{}, so a pause stops the wrong traffic",
                  first.protocol, first.priority, port.by_dscp[first.protocol],
                  differing.size() > 1 ? fmt::format(", and {} more differ", differing.size() - 1) : ""));
}

}  // namespace

void add_dcbx(Message& message, const PortProfile& port) {
  message.max_frame_size = static_cast<std::uint16_t>(port.mtu + ethernet_size + fcs_size);
  message.ets = message.ets_recommendation = ets_of(port);
  message.pfc = {.enabled = port.lossless};
  if (port.trust != Trust::dscp) return;
  std::vector<Application>& entries = message.applications.emplace();
  entries.push_back({port.by_dscp[roce::usual_dscp], Application::udp_port, roce::udp_port});
  if (!port.lossless.empty() && !port.lossless.has(entries[0].priority)) entries[0].priority = *port.lossless.begin();
  for (std::uint16_t dscp = 0; dscp < dscp_count; ++dscp) {
    if (port.by_dscp[dscp] != 0) entries.push_back({port.by_dscp[dscp], Application::dscp, dscp});
  }
}

std::vector<std::string> disagreements(const Message& theirs, const PortProfile& port) {
  std::vector<std::string> found;
  if (theirs.pfc && theirs.pfc->enabled != port.lossless) {
    found.push_back(fmt::format("it has PFC on {} and this port on {}, so pauses will be ignored and frames lost",
                                in_words(theirs.pfc->enabled), in_words(port.lossless)));
  }
  if (theirs.applications) compare_applications(*theirs.applications, port, found);
  // Some neighbours give their MTU here, and some count a header, a tag and the FCS.
  if (theirs.max_frame_size > frame_size_for(port.mtu) + fcs_size) {
    found.push_back(
        fmt::format("it sends frames of up to {} bytes and this port's MTU is {}, so long ones will be dropped",
                    *theirs.max_frame_size, port.mtu));
  }
  return found;
}

}  // namespace weft::lldp
