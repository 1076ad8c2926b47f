#include <fmt/core.h>

#include <cmath>

#include "config/switch_types.hpp"
#include "lab/config/formats/readers.hpp"
#include "lab/model/clos.hpp"

namespace weft::lab {
namespace {

/// The values of the file's head, or of one tier.
struct Section {
  Origin origin;
  std::map<std::string, Word> values{};

  const Word& get(const std::string& key) const {
    const auto found = values.find(lower_case(key));
    if (found == values.end()) origin.fail(key + " is missing; add it below this line");
    return found->second;
  }
  bool has(const std::string& key) const { return values.contains(lower_case(key)); }
  std::int64_t count(const std::string& key) const { return get(key).integer(key.c_str(), 1, Topology::max_hosts); }
  std::int64_t bundle() const { return has("Bundle") ? count("Bundle") : 1; }
  double nanoseconds(const std::string& key) const { return get(key).number(key.c_str(), 1e7); }
  double switch_latency() const { return has("Switch_Latency_ns") ? nanoseconds("Switch_Latency_ns") : 0; }
};

/// Reads the file's head, and then each tier.
std::vector<Section> read_sections(TextFile& file) {
  const std::vector<std::string> head_keys{"nodes", "tiers", "podsize", "tier"};
  const std::vector<std::string> tier_keys{
      "downlink_speed_gbps", "radix_down", "radix_up", "downlink_latency_ns", "switch_latency_ns",
      "oversubscribed",      "bundle",     "queue_up", "queue_down",          "tier"};
  std::vector<Section> sections{{file.here()}};
  for (TextFile::Row row = file.next_row(); !row.empty(); row = file.next_row()) {
    const std::vector<std::string>& known = sections.size() == 1 ? head_keys : tier_keys;
    const std::string key = lower_case(row[0].text);
    if (std::ranges::count(known, key) == 0)
      row[0].fail("unknown key " + quote(row[0].text) + "; " + suggest(key, known));
    if (row.size() != 2) row[0].fail("expected one value after " + quote(row[0].text));
    if (key == "tier") {
      const auto next = std::ssize(sections) - 1;
      if (row[1].integer("the tier", 0, 2) != next) row[0].fail(fmt::format("expected Tier {} here", next));
      sections.push_back({row[0].origin()});
    } else if (!sections.back().values.emplace(key, row[1]).second) {
      row[0].fail(quote(row[0].text) + " is repeated; remove one");
    }
  }
  const Word& tiers = sections[0].get("Tiers");
  if (tiers.integer("Tiers", 2, 3) != std::ssize(sections) - 1) {
    tiers.fail(fmt::format("this declares {} tiers, but the file describes {}", tiers.text, sections.size() - 1));
  }
  return sections;
}

std::int64_t quotient(const Section& section, const std::string& key, std::int64_t divisor, const std::string& what) {
  if (section.count(key) % divisor != 0)
    section.get(key).fail(fmt::format("{} is not a multiple of {}, {}", key, what, divisor));
  return section.count(key) / divisor;
}

void check_radix(const Section& tier, std::int64_t switches_below) {
  if (tier.count("Radix_Down") == switches_below * tier.bundle()) return;
  tier.get("Radix_Down")
      .fail(fmt::format("each switch of this tier has {} links down to each of {} switches, so this must be {}",
                        tier.bundle(), switches_below, switches_below * tier.bundle()));
}

/// A switch of weft's takes no time, so half of htsim's switch latency goes on each of its links.
LinkKind links_below(const Section& tier, const Section* lower) {
  const Word& speed = tier.get("Downlink_speed_Gbps");
  const double gigabits = speed.number("the speed", 12'800) * static_cast<double>(tier.bundle());
  const double switching = (tier.switch_latency() + (lower != nullptr ? lower->switch_latency() : 0)) / 2;
  return {speed_type().read(Setting::argument(speed.origin().place, to_text(Rate{std::llround(gigabits * 1e9)}))),
          Duration{std::llround(tier.nanoseconds("Downlink_Latency_ns") + switching)}};
}

}  // namespace

void read_htsim_topology(TextFile& file, Lab& lab) {
  const std::vector<Section> sections = read_sections(file);
  const Section& head = sections[0];
  const Section& leaves = sections[1];
  const Section& spines = sections[2];
  if (leaves.bundle() != 1) leaves.get("Bundle").fail("a host has one link; remove this");
  Clos clos{.pods = quotient(head, "Nodes", head.count("Podsize"), "Podsize"),
            .leaves = quotient(head, "Podsize", leaves.count("Radix_Down"), "tier 0's Radix_Down"),
            .spines = quotient(leaves, "Radix_Up", spines.bundle(), "tier 1's Bundle"),
            .hosts_per_leaf = leaves.count("Radix_Down"),
            .host_links = links_below(leaves, nullptr),
            .uplinks = links_below(spines, &leaves)};
  check_radix(spines, clos.leaves);
  if (sections.size() > 3) {
    const Section& cores = sections[3];
    check_radix(cores, clos.pods);
    clos.cores_per_spine = quotient(spines, "Radix_Up", cores.bundle(), "tier 2's Bundle");
    clos.core_links = links_below(cores, &spines);
  } else if (clos.pods != 1) {
    head.get("Podsize").fail("with two tiers nothing would join the pods; make this the same as Nodes");
  }
  lab.topology = clos.build(head.get("Nodes").origin());

  for (const Section& tier : std::span{sections}.subspan(1)) {
    if (tier.has("Oversubscribed")) tier.count("Oversubscribed");
    if (tier.bundle() > 1) {
      lab.warnings.push_back(tier.get("Bundle").origin().describe("each bundle becomes one link of its whole speed"));
    }
    if (tier.has("Queue_Up") || tier.has("Queue_Down")) {
      lab.warnings.push_back(
          tier.origin.describe("its queue sizes are not used; set a shared buffer under switches.qos"));
    }
  }
}

}  // namespace weft::lab
