// Findings about the faults that cost time, or that a live run's traffic met.

#include <fmt/core.h>

#include <algorithm>

#include "lab/model/fault_text.hpp"
#include "lab/report/explain/findings.hpp"
#include "lab/report/explain/words.hpp"

namespace weft::lab {
namespace {

/// Says what one fault did.
struct EffectDescriber {
  const Evidence& evidence;
  const FaultSite& site;

  std::string operator()(const LinkDown& /*effect*/) const { return "was down"; }
  std::string operator()(const LinkSpeed& effect) const {
    return fmt::format("ran at {} instead of {}", to_text(effect.speed), nominal());
  }
  std::string operator()(const LinkLoss& /*effect*/) const { return "lost " + of_frames(site.crossed.lost); }
  std::string operator()(const ChosenDrop& /*effect*/) const { return "lost " + of_frames(site.crossed.lost); }
  std::string operator()(const LinkDuplication& /*effect*/) const {
    return "duplicated " + of_frames(site.crossed.duplicated);
  }
  std::string operator()(const LinkDelay& effect) const { return "added a delay of " + in_words(effect.added); }
  std::string operator()(const LinkReordering& effect) const {
    return fmt::format("reordered {}, by {} each", of_frames(site.crossed.overtaken), in_words(effect.held));
  }
  std::string operator()(const SlowReceiver& effect) const {
    return fmt::format("received at {} instead of {}", to_text(effect.rate), nominal());
  }
  std::string operator()(const PauseStorm& /*effect*/) const {
    return evidence.result.wires[site.wire].starved > Duration{} ? "stopped receiving" : "stormed pause frames";
  }

  std::string nominal() const { return to_text(evidence.lab.topology.wires()[site.wire].speed); }
  std::string of_frames(std::uint64_t count) const {
    return fmt::format("{} of {}", with_separators(static_cast<std::int64_t>(count)),
                       counted(site.crossed.frames, "frame"));
  }
};

std::string describe_times(const Evidence& evidence, const FaultSite& site) {
  const Time from = std::ranges::min(site.faults, {}, &Fault::at)->at;
  const Time until = std::ranges::max(site.faults, {}, &Fault::until)->until;
  return (site.faults.size() > 1 ? fmt::format(", {} times", site.faults.size()) : "") +
         (from > evidence.result.start ? " from " + in_words(from) : "") +
         (until < evidence.result.end ? " until " + in_words(until) : "");
}

/// Says how well spraying avoided a link. That is judged at the end nearer the hosts, where the link is one of several
/// uplinks.
std::string describe_spraying(const Evidence& evidence, WireId wire) {
  const Topology& topology = evidence.lab.topology;
  const auto hosts_at = [&](NodeId node) {
    return std::ranges::count_if(topology.nodes()[node].wires,
                                 [&](WireId way) { return !topology.joins_switches(way); });
  };
  const bool upward = hosts_at(topology.wires()[wire].from) >= hosts_at(topology.wires()[wire].to);
  const NodeId node = upward ? topology.wires()[wire].from : topology.wires()[wire].to;
  Bytes total;
  std::uint64_t links = 0;
  for (const WireId way : topology.nodes()[node].wires) {
    if (!topology.joins_switches(way)) continue;
    total += evidence.result.wires[upward ? way : reverse_of(way)].use.bytes;
    ++links;
  }
  const WireResult& port = evidence.result.wires[wire];
  return fmt::format(
      " It carried {} of {}'s traffic {} the fabric, where an even spread would give it {}; it marked {} "
      "and trimmed {}.",
      percent(share_of(port.use.bytes.count, total.count)), topology.node_name(node), upward ? "into" : "out of",
      percent(share_of(1, links)), counted(port.marks, "frame"), counted(port.trims, "frame"));
}

std::string describe_outage(const Evidence& evidence, const FaultSite& site) {
  std::uint64_t lost = 0;
  for (const WireId wire : {site.wire, reverse_of(site.wire)}) {
    const NamedDrops& drops = evidence.result.wires[wire].drops;
    if (drops.contains("link_down")) lost += drops.at("link_down");
  }
  const bool crowded = site.cost ? site.cost.worst->detour > Duration{} : site.crowded_others;
  return (lost > 0 ? fmt::format(" {} lost on it.", counted(lost, "frame was", "frames were")) : "") +
         (crowded ? " Its traffic had to share the links that were left." : "");
}

/// A clause such as "h0-leaf0 was down from 5 us".
std::string describe_harm(const Evidence& evidence, const FaultSite& site) {
  const Topology& topology = evidence.lab.topology;
  const Fault& fault = *site.faults.front();
  return (is_on_host(fault) ? topology.node_name(topology.wires()[site.wire].to) : evidence.name_of(site.wire)) + " " +
         std::visit(EffectDescriber{evidence, site}, fault.effect) + describe_times(evidence, site);
}

Finding describe_fault(const Evidence& evidence, const FaultSite& site) {
  const Topology& topology = evidence.lab.topology;
  const Fault::Effect& effect = site.faults.front()->effect;
  const std::string link = evidence.name_of(site.wire);
  const std::string harm = describe_harm(evidence, site) + ".";
  if (is_on_host(*site.faults.front())) {
    return {std::holds_alternative<PauseStorm>(effect) ? "pause_storm" : "slow_receiver",
            harm + describe_host_pauses(evidence, site.wire),
            {link}};
  }
  if (std::holds_alternative<LinkDown>(effect)) return {"dead_link", harm + describe_outage(evidence, site), {link}};
  if (evidence.sprays && topology.joins_switches(site.wire))
    return {"bad_link", harm + describe_spraying(evidence, site.wire), {link}};
  return {"straggler_link", harm, {link}};
}

/// A slow link that filled up at no cost shows how well the spraying works.
void explain_avoided_links(const Analysis& evidence, Findings& findings) {
  std::size_t reported = 0;
  for (const FaultSite& site : evidence.fault_costs.sites) {
    const WireResult& port = evidence.result.wires[site.wire];
    if (site.cost || site.is_in_group || !std::holds_alternative<LinkSpeed>(site.faults.front()->effect) ||
        port.marks + port.trims == 0)
      continue;
    Finding finding = describe_fault(evidence, site);
    if (finding.kind != "bad_link" || reported++ >= max_per_kind) continue;
    finding.text += " The other links made up for it.";
    findings.push_back(std::move(finding));
  }
}

const char* reason_for(Unmeasured reason) {
  switch (reason) {
    case Unmeasured::out_of_runs: return "--control-runs allows no run for it";
    case Unmeasured::out_of_memory: return "there is too little memory for a control run";
    case Unmeasured::interrupted: return "weft was interrupted";
    case Unmeasured::too_long: return "the lab has too much more to send without it";
    case Unmeasured::no_tree: return "without it the reduction trees do not fit in the switches' memory";
  }
  return "";
}

/// Describes a fault whose cost was only estimated, and so does not blame it.
Finding describe_suspect(const Analysis& evidence, const FaultSite& site) {
  Finding finding = describe_fault(evidence, site);
  finding.text += fmt::format(" Its cost was not measured, since {}.", reason_for(site.why_unmeasured));
  return evidence.with_cost(std::move(finding), site.cost, "It may be harmless, or may have cost");
}

Finding describe_group(const Analysis& evidence, const FaultGroup& group) {
  Finding finding{"joint_faults", {}};
  std::string likeliest;
  for (const FaultSite* member : group.members) {
    if (finding.links.size() < max_per_kind)
      likeliest += (likeliest.empty() ? "" : "; ") + describe_harm(evidence, *member);
    finding.links.push_back(evidence.name_of(member->wire));
  }
  finding.text =
      fmt::format("{} cost time together{} {}: {}.", counted(group.members.size(), "fault"),
                  group.each_counts ? ", and each must be mended to regain it all."
                                    : ". Some may be harmless, and a higher --control-runs can tell them apart.",
                  group.members.size() > max_per_kind ? "The likeliest are" : "They are", likeliest);
  finding.is_fault = true;
  return evidence.with_cost(std::move(finding), group.cost, "Together they cost");
}

/// The flows that were sending over the site's link, in either direction, while one of its faults was active.
std::vector<FlowId> flows_that_met(const Evidence& evidence, const FaultSite& site) {
  std::vector<FlowId> flows;
  std::ranges::merge(evidence.flows_over(site.wire), evidence.flows_over(reverse_of(site.wire)),
                     std::back_inserter(flows));
  std::erase_if(flows, [&](FlowId id) {
    return std::ranges::none_of(site.faults, [&flow = evidence.result.flows[id]](const Fault* fault) {
      return fault->at <= flow.end && flow.start < fault->until;
    });
  });
  return flows;
}

Finding describe_met_fault(const Evidence& evidence, const FaultSite& site) {
  Finding finding = describe_fault(evidence, site);
  finding.is_fault = true;
  finding.flows = flows_that_met(evidence, site);
  if (finding.flows.empty()) return finding;
  const FlowId largest =
      std::ranges::max(finding.flows, {}, [&](FlowId id) { return evidence.result.flows[id].delivered; });
  const FlowResult& flow = evidence.result.flows[largest];
  finding.text += fmt::format(
      " {} {} ran at {} and sent {} again.",
      finding.flows.size() == 1 ? "On that link,"
                                : fmt::format("Of the {} on that link,", counted(finding.flows.size(), "flow")),
      evidence.name_of_flow(largest), in_words(flow.goodput()), counted(flow.retransmits, "packet"));
  return finding;
}

}  // namespace

void explain_met_faults(const Analysis& evidence, Findings& findings) {
  constexpr std::size_t max_reported = 16;
  std::vector<const FaultSite*> sites;
  sites.reserve(evidence.fault_costs.sites.size());
  for (const FaultSite& site : evidence.fault_costs.sites) sites.push_back(&site);
  // Active faults come first, and among them those that did the most harm.
  std::ranges::stable_sort(sites, std::greater{}, [&](const FaultSite* site) {
    return std::tuple{std::min(site->faults.back()->until, evidence.result.end), site->crossed.lost,
                      site->crossed.bytes};
  });
  for (const FaultSite* site : std::span{sites}.first(std::min(sites.size(), max_reported)))
    findings.push_back(describe_met_fault(evidence, *site));
  if (sites.size() > max_reported)
    findings.back().text += fmt::format(" Traffic met {} too.", counted(sites.size() - max_reported, "more fault"));
}

void explain_faults(const Analysis& evidence, Findings& findings) {
  for (const FaultGroup& group : evidence.fault_costs.groups) findings.push_back(describe_group(evidence, group));
  std::map<std::pair<bool, std::size_t>, std::vector<const FaultSite*>> by_kind;
  for (const FaultSite& site : evidence.fault_costs.sites) {
    if (site.cost && (site.cost.is_measured || (site.is_suspected() && !site.is_in_group)))
      by_kind[{site.cost.is_measured, site.faults.front()->effect.index()}].push_back(&site);
  }
  for (auto& [kind, sites] : by_kind) {
    const bool is_measured = kind.first;
    std::ranges::stable_sort(sites, std::greater{}, [](const FaultSite* site) { return site->cost.time; });
    for (const FaultSite* site : std::span{sites}.first(std::min(sites.size(), max_per_kind))) {
      findings.push_back(is_measured ? evidence.with_cost(describe_fault(evidence, *site), site->cost)
                                     : describe_suspect(evidence, *site));
      findings.back().is_fault = is_measured;
    }
    if (sites.size() > max_per_kind) {
      findings.back().text += fmt::format(" {} {} time too.", counted(sites.size() - max_per_kind, "more such fault"),
                                          is_measured ? "cost" : "may have cost");
    }
  }
  explain_avoided_links(evidence, findings);
}

std::vector<FaultResult> list_faults(const Analysis& evidence) {
  std::vector<FaultResult> faults;
  faults.reserve(evidence.fault_costs.sites.size());
  for (const FaultSite& site : evidence.fault_costs.sites) {
    faults.push_back({site.wire, kind_of(site.faults.front()->effect), site.estimate,
                      site.cost.is_measured ? std::optional{site.cost.time} : std::nullopt});
  }
  return faults;
}

}  // namespace weft::lab
