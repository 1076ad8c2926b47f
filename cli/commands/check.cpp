#include <algorithm>
#include <deque>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/captures.hpp"
#include "cli/commands.hpp"
#include "cli/render/render.hpp"
#include "cli/render/sim_summary.hpp"
#include "config/document.hpp"
#include "config/switch_file.hpp"
#include "lab/config/check/fabric_check.hpp"
#include "lab/config/host_profile.hpp"
#include "lab/config/memory_budget.hpp"
#include "lab/config/read_lab.hpp"
#include "lab/config/variations.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/report/explain/words.hpp"
#include "mgmt/show/topics.hpp"
#include "os/memory.hpp"

namespace weft {
namespace {

std::string summary(const SwitchPlan& plan) {
  const Layout& layout = plan.layout;
  const auto vnis = std::ranges::count_if(layout.vlans, [](const Vlan& vlan) { return vlan.vni.has_value(); });
  const auto vlans = std::ranges::count_if(layout.vlans, [](const Vlan& vlan) { return vlan.id <= max_vlan_id; });
  return counted(layout.ports.size(), "port") + ", " + counted(static_cast<std::size_t>(vlans), "VLAN") + ", " +
         counted(static_cast<std::size_t>(vnis), "VNI") + ", " +
         counted(plan.config.vrfs[default_vrf].routes.size(), "route") + "; a buffer of " + to_text(layout.qos.buffer) +
         ", of which " + to_text(layout.qos.shared) + " is shared";
}

/// What is in effect for each kind of host, under the name of the first such, and for each switch.
Json describe_lab_config(const lab::Lab& lab) {
  Json config;
  if (lab.base_rtt > Duration{}) config["base_rtt"] = to_text(lab.base_rtt);
  std::set<const lab::HostProfile*> seen;
  for (lab::NodeId host = 0; host < lab.topology.host_count(); ++host) {
    const lab::HostProfile& profile = *lab.profiles[lab::default_nic_of(host)];
    if (!seen.insert(&profile).second) continue;
    config["hosts"][lab.topology.node_name(host)] = lab::show_host_profile(profile, lab.transport);
  }
  for (const SwitchPlan& plan : lab.switches) config["switches"][plan.config.name] = describe_config(plan);
  return config;
}

struct SwitchFile {
  std::filesystem::path path;
  SwitchPlan plan;
};

/// The switch files that were named. A file that is named twice is one switch.
struct Switches {
  std::deque<SwitchFile> files;
  std::set<std::filesystem::path> real_paths;
};

/// A switch that has no name, or shares its name with another, goes by its file's name.
std::vector<lab::check::Member> members_of(const std::deque<SwitchFile>& files) {
  std::map<std::string, std::size_t> stems;
  std::map<std::string, std::size_t> names;
  for (const auto& [path, plan] : files) {
    ++stems[path.stem()];
    ++names[plan.config.name];
  }
  std::vector<lab::check::Member> members;
  for (const auto& [path, plan] : files) {
    const bool has_own_stem = stems[path.stem()] == 1;
    const bool has_own_name = names[plan.config.name] == 1;
    members.push_back({has_own_name && plan.config.name != "weft" ? plan.config.name
                       : has_own_stem                             ? path.stem().string()
                                                                  : path.string(),
                       &plan});
  }
  return members;
}

/// Checks switches as one fabric. Adds to `findings`, and returns how many links are known between them.
std::size_t check_together(std::span<const lab::check::Member> members, std::span<const std::string> given,
                           Json& findings) {
  const std::vector<lab::check::Link> links = lab::check::find_links(members, given);
  for (const auto& [kind, places, text, fix] : lab::check::check_fabric(members, links))
    findings.push_back({{"kind", kind}, {"places", places}, {"text", text}, {"fix", fix}});
  return links.size() / 2;
}

void print_findings(const Json& findings) {
  constexpr std::size_t max_per_kind = 10;
  std::map<std::string, std::size_t> counts;
  for (const Json& finding : findings) {
    const auto kind = finding.at("kind").get<std::string>();
    if (++counts[kind] > max_per_kind) continue;
    std::cout << kind << ": " << finding.at("text").get<std::string>() << "\n  " << finding.at("fix").get<std::string>()
              << '\n';
  }
  for (const auto& [kind, count] : counts) {
    if (count > max_per_kind) std::cout << kind << ": " << count - max_per_kind << " more, which --json lists\n";
  }
}

/// Checks every combination of a lab's variations, and describes the first.
void check_lab(const std::filesystem::path& file, const lab::Variations& variations, const CheckOptions& options,
               Json& result, Json& findings) {
  const lab::Allowance allowance{.memory = available_memory(), .needs_workload = false, .folder = file.parent_path()};
  for (std::size_t run = 1; run < variations.runs(); ++run) lab::read_lab(variations.document_of(run), allowance);
  const lab::Lab lab = lab::read_lab(variations.document_of(0), allowance);
  result["ok"] = true;
  result["warnings"] = lab.warnings;
  for (const std::string& warning : lab.warnings) std::cerr << "weft: warning: " << warning << '\n';
  std::vector<lab::check::Member> members;
  members.reserve(lab.switches.size());
  for (const SwitchPlan& plan : lab.switches) members.push_back({plan.config.name, &plan, true});
  check_together(members, {}, findings);
  if (options.effective) result["config"] = describe_lab_config(lab);
  if (options.json) return;
  if (options.effective) {
    std::cout << (options.files.size() > 1 ? "---\n" : "") << render_topic("config", result["config"]);
  } else {
    std::cout << result["file"].get<std::string>() << ": ok: " << describe_lab(lab)
              << (variations.runs() > 1 ? " in the first of " + counted(variations.runs(), "run") : "") << '\n';
  }
}

/// A switch that is valid is added to `switches`. A lab is a fabric by itself, and adds to `findings`.
Json check_file(const std::filesystem::path& file, const CheckOptions& options, Switches& switches, Json& findings) {
  Json result{{"file", file.string()}, {"ok", false}, {"errors", Json::array()}, {"warnings", Json::array()}};
  try {
    Setting document = load_document(file, {});
    bool is_lab = lab::is_lab(document);
    // A lab's --set may refer to what only one of its cases brings.
    if (!is_lab && !options.overrides.empty()) {
      Setting changed = document;
      apply_overrides(changed, options.overrides);
      is_lab = lab::is_lab(changed);
      if (!is_lab) document = std::move(changed);
    }
    if (is_lab) {
      check_lab(file, {std::move(document), {options.overrides}}, options, result, findings);
      return result;
    }
    SwitchPlan planned = plan_switch(read_switch_config(document, std::filesystem::absolute(file).parent_path()));
    const bool is_new = switches.real_paths.insert(real_path(file)).second;
    const SwitchPlan& plan = is_new ? switches.files.emplace_back(SwitchFile{file, std::move(planned)}).plan : planned;
    result["ok"] = true;
    result["warnings"] = plan.warnings;
    for (const std::string& warning : plan.warnings) std::cerr << "weft: warning: " << warning << '\n';
    if (options.effective) result["config"] = describe_config(plan);
    if (options.json) return result;
    if (options.effective) {
      std::cout << (options.files.size() > 1 ? "---\n" : "") << render_topic("config", result["config"]);
    } else {
      std::cout << file.string() << ": ok: " << summary(plan) << '\n';
    }
  } catch (const InputError& error) {
    result["errors"].push_back(error.what());
    std::cerr << "weft: " << error.what() << '\n';
  }
  return result;
}

}  // namespace

int check_command(const CheckOptions& options) {
  Json files = Json::array();
  Json findings = Json::array();
  Switches switches;
  for (const std::filesystem::path& file : options.files)
    files.push_back(check_file(file, options, switches, findings));
  const bool valid = std::ranges::all_of(files, [](const Json& result) { return result.at("ok") == true; });
  const std::vector<lab::check::Member> members = members_of(switches.files);
  const bool is_fabric = valid && !options.each && !options.effective && (members.size() > 1 || !options.links.empty());
  const std::size_t of_labs = findings.size();
  const std::size_t links = is_fabric ? check_together(members, options.links, findings) : 0;
  for (std::size_t index = 0; !is_fabric && index < members.size(); ++index)
    check_together({&members[index], 1}, {}, findings);
  const bool agrees = !is_fabric || findings.size() == of_labs;
  if (options.json) {
    std::cout << render_json({{"ok", valid && agrees}, {"files", files}, {"links", links}, {"findings", findings}});
  } else if (!options.effective) {
    print_findings(findings);
    if (is_fabric) {
      std::cerr << "weft: as one fabric, with " << counted(links, "link") << " known between its "
                << counted(members.size(), "switch", "switches") << ": "
                << counted(findings.size() - of_labs, "finding") << '\n';
    }
  }
  return !valid ? exit_bad_input : agrees ? exit_done : exit_failed;
}

}  // namespace weft
