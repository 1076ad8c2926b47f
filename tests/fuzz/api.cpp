// Requests to a switch on the virtual clock, changes of configuration among them. Beast parses the HTTP around them.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/numbering.hpp"
#include "config/switch_file.hpp"
#include "mgmt/api/responses.hpp"
#include "mgmt/history/config_manager.hpp"
#include "mgmt/show/topics.hpp"
#include "tests/fuzz/switches.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/bench.hpp"

namespace weft::test::fuzz {
namespace {

class Served final : private ConfigManager::Target {
 public:
  Served()
      : manager_{{scratch_.write("leaf.yaml", busy_leaf), {}, scratch_.folder()}},
        node_{plan_switch(read_switch_config(manager_.running().document), {.operated = true, .may_gain_ports = true}),
              pool_} {
    manager_.start(*this);
  }

  api::Response respond(std::string_view target, std::string_view body) {
    api::Request request = api::Request::from_target(target);
    request.body = body;
    if (ConfigManager::serves(request)) return manager_.respond(request);
    if (request.route != "metrics" && request.route != "trace" && std::ranges::count(topics, request.route) == 0)
      throw InputError{"the server refuses any other route"};
    return api::respond(request, node_.controller(), node_.report({}, {.max_flows = 16, .records = true}));
  }

 private:
  SwitchPlan plan_for(const ConfigSource& source) const {
    SwitchConfig config = read_switch_config(source.document, source.folder);
    keep_numbers(config, node_.plan().config);
    check_room_for_vteps(config, node_.controller().vteps().ids());
    return plan_change(std::move(config), node_.plan());
  }

  std::vector<std::string> check(const ConfigSource& source) override { return plan_for(source).warnings; }
  ConfigManager::Outcome apply(const ConfigSource& source, const std::function<void()>& store) override {
    SwitchPlan next = plan_for(source);
    store();
    node_.reconfigure(std::move(next), {});
    return {};
  }
  void log_event(const std::string& /*text*/) override {}

  Scratch scratch_;
  HeapPool pool_;
  ConfigManager manager_;
  VirtualSwitch node_;
};

}  // namespace

/// Each part is a URL's path and query on one line, and then a body.
void api_requests(Input input) {
  Served served;
  for (Input part : input.parts(6)) {
    const std::string text = part.text();
    const std::size_t end = std::min(text.find('\n'), text.size());
    const api::Response answer =
        api::Response::from([&] { return served.respond(text.substr(0, end), text.substr(end)); });
    EXPECT_NE(answer.status, api::Status::failed) << answer.body;
    EXPECT_TRUE(answer.type != "application/json" || Json::accept(answer.body)) << answer.body;
  }
}

}  // namespace weft::test::fuzz
