#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/render.hpp"
#include "control/config/plan.hpp"
#include "control/topics.hpp"

namespace weft {
namespace {

std::string counted(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string summary(const SwitchPlan& plan) {
  const Layout& layout = plan.layout;
  const auto vnis = std::ranges::count_if(layout.vlans, [](const Vlan& vlan) { return vlan.vni.has_value(); });
  return counted(layout.ports.size(), "port") + ", " + counted(layout.vlans.size(), "VLAN") + ", " +
         counted(static_cast<std::size_t>(vnis), "VNI") + ", " + counted(plan.config.routes.size(), "route") +
         "; a buffer of " + to_text(layout.qos.buffer) + ", of which " + to_text(layout.qos.shared) + " is shared";
}

Json check_file(const std::filesystem::path& file, const CheckOptions& options) {
  Json result{{"file", file.string()}, {"ok", false}, {"errors", Json::array()}, {"warnings", Json::array()}};
  try {
    const SwitchPlan plan = plan_switch(load_switch_config(file, options.overrides));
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
  for (const std::filesystem::path& file : options.files) files.push_back(check_file(file, options));
  const bool ok = std::ranges::all_of(files, [](const Json& result) { return result.at("ok") == true; });
  if (options.json) std::cout << render_json({{"ok", ok}, {"files", files}});
  return ok ? exit_done : exit_bad_input;
}

}  // namespace weft
