#include "lab/report/page/page.hpp"

#include <nlohmann/json.hpp>

#include "config/json.hpp"
#include "lab/report/page/assets.hpp"

namespace weft::lab {
namespace {

/// With the chart library, this much data keeps a page under 10 MB unless its table alone is larger.
constexpr std::size_t room_for_data = 9'000'000;

std::string replaced(std::string_view text, std::initializer_list<std::pair<char, std::string_view>> changes) {
  std::string result;
  result.reserve(text.size());
  for (const char letter : text) {
    const auto* change = std::ranges::find(changes, letter, [](const auto& pair) { return pair.first; });
    result += change != changes.end() ? change->second : std::string_view{&letter, 1};
  }
  return result;
}

/// Inside a script element, only a < can end the text.
std::string as_script_data(const Json& value) { return replaced(json_text(value), {{'<', "\\u003c"}}); }

/// Returns the topologies, which runs share. Runs lose their details from the first run for which there is no room.
Json fit_details(Json& runs) {
  std::vector<Json> details;
  for (Json& run : runs) {
    details.push_back(run.contains("detail") ? std::move(run["detail"]) : Json());
    run.erase("detail");
  }
  std::size_t size = as_script_data(runs).size();
  Json topologies = Json::array();
  for (std::size_t index = 0; index < details.size() && size < room_for_data; ++index) {
    Json& detail = details[index];
    if (detail.is_null()) continue;
    if (detail.contains("topology")) {
      const auto place = std::find(topologies.begin(), topologies.end(), detail["topology"]) - topologies.begin();
      if (place == std::ssize(topologies)) {
        size += as_script_data(detail["topology"]).size();
        if (size > room_for_data) break;
        topologies.push_back(detail["topology"]);
      }
      detail["topology"] = place;
    }
    size += as_script_data(detail).size();
    if (size <= room_for_data) runs[index]["detail"] = std::move(detail);
  }
  return topologies;
}

}  // namespace

void write_page(std::ostream& out, const std::string& name, const std::vector<std::string>& axes, Json runs) {
  Json topologies = fit_details(runs);
  const std::string data = as_script_data({{"name", name},
                                           {"version", WEFT_VERSION},
                                           {"axes", axes},
                                           {"topologies", std::move(topologies)},
                                           {"runs", std::move(runs)}});
  const std::string title = replaced(name, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}});
  std::string_view rest = assets::markup;
  for (const auto& [marker, text] : {std::pair<std::string_view, std::string_view>{"{{title}}", title},
                                     {"{{style}}", assets::style},
                                     {"{{library}}", assets::library},
                                     {"{{data}}", data},
                                     {"{{script}}", assets::script}}) {
    const std::size_t place = rest.find(marker);
    out << rest.substr(0, place) << text;
    rest = rest.substr(place).substr(marker.size());
  }
  out << rest;
}

}  // namespace weft::lab
