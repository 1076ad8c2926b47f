#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render/render.hpp"
#include "config/difference.hpp"
#include "config/document.hpp"
#include "config/json.hpp"

namespace weft {
namespace {

/// The file goes as text, so that the switch's messages can name its lines.
std::string text_of(const std::filesystem::path& file) {
  std::string text = as_utf8_text(read_file(file, largest_document), file.string());
  // This refuses a value that JSON could not carry.
  written_out(parse_document(text, file.string()));
  return text;
}

Json post(const std::string& action, const ConfigOptions& options) {
  Json request = Json::object();
  if (!options.file.empty()) {
    const std::filesystem::path file = options.file == "-" ? "/dev/stdin" : options.file;
    request["text"] = text_of(file);
    if (options.file != "-") request["file"] = std::filesystem::absolute(file).string();
  }
  if (!options.overrides.empty()) request["set"] = options.overrides;
  if (!options.removals.empty()) request["unset"] = options.removals;
  if (options.confirm) request["confirm"] = *options.confirm;
  if (options.version) request["version"] = *options.version;
  return ApiClient{options.socket, ApiClient::Wanted::any}.post("config/" + action, json_text(request));
}

std::string render_changes(const Json& changes, std::string_view indent = "") {
  std::string text;
  for (const Json& change : changes) {
    for (const auto& [sign, side] : {std::pair{'-', "from"}, std::pair{'+', "to"}}) {
      if (change.at(side).is_null()) continue;
      text += fmt::format("{}{} {}: {}\n", indent, sign, change.at("key").get<std::string>(),
                          change.at(side).get<std::string>());
    }
  }
  return text;
}

std::string render_status(const Json& response) {
  const Json& left = response.at("confirm_within_s");
  return "Version " + json_text(response.at("version")) + " is in effect" +
         (left.is_null() ? ".\n"
                         : fmt::format(". It is taken back in {:.0f} s, unless you run: weft config confirm\n",
                                       left.get<double>()));
}

int print_change(const Json& response, const ConfigOptions& options, const std::string& last_line) {
  for (const Json& warning : response.value("warnings", Json::array()))
    std::cerr << "weft: warning: " << warning.get<std::string>() << '\n';
  std::cout << (options.json ? render_json(response)
                             : render_changes(response.value("changes", Json::array())) + last_line);
  return exit_done;
}

int make_change(const std::string& action, const ConfigOptions& options) {
  const Json response = post(action, options);
  const bool is_idle = response.contains("changes") && response.at("changes").empty();
  return print_change(response, options, (is_idle ? "Nothing differs. " : "") + render_status(response));
}

}  // namespace

int config_diff_command(const ConfigOptions& options) {
  const Json response = post("diff", options);
  return print_change(response, options, response.at("changes").empty() ? "Nothing differs.\n" : "");
}

int config_apply_command(const ConfigOptions& options) { return make_change("apply", options); }
int config_confirm_command(const ConfigOptions& options) { return make_change("confirm", options); }
int config_rollback_command(const ConfigOptions& options) { return make_change("rollback", options); }

int config_history_command(const ConfigOptions& options) {
  const Json history = ApiClient{options.socket, ApiClient::Wanted::any}.get("config/history");
  if (options.json) {
    std::cout << render_json(history);
    return exit_done;
  }
  for (const Json& version : history.at("versions")) {
    const auto time = version.at("time").get<std::string>();
    std::cout << fmt::format("{:>4}  {}Z  {}{}\n", json_text(version.at("version")), time.substr(0, time.find('.')),
                             version.at("how").get<std::string>(),
                             version.at("confirmed") == true ? "" : ", not confirmed")
              << render_changes(version.at("changes"), "        ");
    if (const std::size_t more = version.at("change_count").get<std::size_t>() - version.at("changes").size())
      std::cout << fmt::format("        and {} more\n", more);
  }
  std::cout << render_status(history);
  return exit_done;
}

}  // namespace weft
