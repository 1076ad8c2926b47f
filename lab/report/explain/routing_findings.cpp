// Findings about how long BGP or the subnet manager took.

#include <fmt/core.h>

#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

std::string describe_outcome(const Lab& lab, const Convergence& episode) {
  const std::string sent = ", and sent " + in_words(episode.bytes);
  if (!episode.took) return "had not reconverged by the end" + sent;
  if (episode.unreached.empty()) return "reconverged in " + in_words(*episode.took) + sent;
  std::vector<std::string> names;
  names.reserve(episode.unreached.size());
  for (const NodeId node : episode.unreached) names.push_back(lab.topology.node_name(node));
  return fmt::format("on {} was cut off from {}, where the old routes stayed. For the rest it took {}{}",
                     lab.topology.node_name(lab.subnet_manager->home), listed(names), in_words(*episode.took), sent);
}

}  // namespace

void explain_convergence(const Analysis& evidence, Findings& findings) {
  std::vector<Convergence> episodes = evidence.result.convergence;
  if (episodes.empty()) return;
  const bool by_bgp = evidence.lab.runs_bgp;
  const Convergence first = by_bgp ? episodes.front() : Convergence{};
  if (by_bgp) episodes.erase(episodes.begin());
  std::ranges::stable_sort(episodes, std::greater{},
                           [](const Convergence& each) { return each.took.value_or(Duration::max()); });
  episodes.resize(std::min(episodes.size(), max_per_kind));
  for (const Convergence& episode : episodes) {
    Finding& finding = findings.emplace_back(Finding{"reconvergence", {}});
    std::vector<std::string> changes;
    for (const auto& [wire, up] : episode.changes) {
      changes.push_back(evidence.name_of(wire) + (up ? " came up" : " went down"));
      finding.links.push_back(evidence.name_of(wire));
    }
    const std::string when = episode.last_change > episode.at
                                 ? fmt::format("From {} to {}", in_words(episode.at), in_words(episode.last_change))
                                 : "At " + in_words(episode.at);
    finding.text = fmt::format("{}, {}. {} {}.", when, listed(changes), by_bgp ? "BGP" : "The subnet manager",
                               describe_outcome(evidence.lab, episode));
  }
  if (!first.took) return;
  findings.push_back({"convergence", fmt::format("BGP converged in {} before the workload began, and sent {}.",
                                                 in_words(*first.took), in_words(first.bytes))});
}

}  // namespace weft::lab
