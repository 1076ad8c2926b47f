#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render/render.hpp"
#include "mgmt/show/topics.hpp"

namespace weft {
namespace {

constexpr std::array<std::string_view, 4> lab_topics{"hosts", "qps", "faults", "findings"};

std::string known_topic(const std::string& word) {
  std::string topic = word == "neighbours" ? "neighbors" : lower_case(word);
  std::vector<std::string> choices{topics.begin(), topics.end()};
  choices.insert(choices.end(), lab_topics.begin(), lab_topics.end());
  if (std::ranges::count(choices, topic) > 0) return topic;
  throw InputError{"unknown topic " + quote(word) + "; " + suggest(word, choices)};
}

/// Whether a response is a lab's, which gives its switches' rows in one list, or their objects by name.
bool is_from_lab(const Json& value) {
  return value.is_array() ? !value.empty() && value.front().contains("switch") : value.contains("switches");
}

}  // namespace

int show_command(const ShowOptions& options) {
  const std::string topic = known_topic(options.topic);
  const bool picks_events = topic == "events" && !options.match.empty();
  if (!options.match.empty() && topic != "bgp" && topic != "evpn" && !picks_events)
    throw InputError{"--match is for bgp, evpn and events; remove it"};
  const std::string route_match = picks_events ? "" : options.match;
  RouteMatch::parse(route_match);
  const bool is_labs_own = std::ranges::count(lab_topics, topic) > 0;
  const bool needs_lab = is_labs_own || !options.switch_name.empty();
  if (is_labs_own && !options.switch_name.empty()) throw InputError{"--switch is for a switch's topics; remove it"};
  const ApiClient client{options.socket, needs_lab ? ApiClient::Wanted::lab : ApiClient::Wanted::any};
  if (is_labs_own && !client.is_lab()) {
    throw InputError{topic + " is a topic of a lab that weft up runs, and " + quote(client.socket().string()) +
                     " is a switch's socket"};
  }
  Json value = client.get(ApiClient::route_to(topic, options.switch_name, route_match));
  if (picks_events) {
    std::erase_if(value.get_ref<Json::array_t&>(), [wanted = lower_case(options.match)](const Json& event) {
      return event.at("kind") != wanted &&
             (event.at("port").is_null() || lower_case(event.at("port").get<std::string>()) != wanted);
    });
  }
  std::cout << (options.json         ? render_json(value)
                : is_from_lab(value) ? render_lab_topic(topic, value)
                                     : render_topic(topic, value));
  return exit_done;
}

}  // namespace weft
