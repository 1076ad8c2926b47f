#include "lab/live/lab_operator.hpp"

#include "config/numbering.hpp"
#include "lab/live/controller_loan.hpp"
#include "lab/live/describe.hpp"
#include "lab/live/lab_routes.hpp"
#include "lab/model/nic_choice.hpp"
#include "os/log.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

std::vector<CaptureManager::Switch> switches_of(LiveLab& live) {
  std::vector<CaptureManager::Switch> switches;
  for (NodeId id = live.lab().topology.host_count(); id < live.lab().topology.node_count(); ++id) {
    VirtualSwitch& node = live.fabric().nodes().switch_at(id);
    const auto give_taps = [&](ShardId shard, Taps taps) {
      live.executor().run([&] { node.set_taps(shard, std::move(taps), live.fabric().now()); });
    };
    switches.push_back({&node.plan(), give_taps});
  }
  return switches;
}

/// The part of a lab's file that cannot change while the lab is up: all but the switches' settings and the keys that
/// only a simulation reads.
Setting fixed_part_of(Setting document, const Topology& topology) {
  for (Setting& entry : document.children) {
    if (lower_case(entry.key) != "nodes") continue;
    std::erase_if(entry.children, [&](const Setting& own) {
      const std::optional<NodeId> node = topology.find_node(own.key);
      return node && !topology.is_host(*node);
    });
  }
  std::erase_if(document.children, [](const Setting& entry) {
    constexpr std::array<std::string_view, 5> free{"switches", "workload", "duration", "record", "vary"};
    return std::ranges::count(free, lower_case(entry.key)) > 0 || (entry.children.empty() && entry.scalar.empty());
  });
  return document;
}

bool would_start_alike(const HostSetup& one, const HostSetup& other) {
  return one.mtu == other.mtu && one.port.by_dscp == other.port.by_dscp;
}

}  // namespace

LabOperator::LabOperator(LiveLab& live, const LivePlan& plan, ConfigManager& config)
    : live_{live}, plan_{plan}, config_{config}, captures_{switches_of(live)} {
  config.start(*this);
}

void LabOperator::advance() {
  config_.advance();
  captures_.tidy();
}

api::Response LabOperator::handle(const api::Request& request) {
  if (request.route == "capture") return capture(request);
  if (!ConfigManager::serves(request)) return respond(request, live_);
  if (!request.switch_name.empty())
    throw InputError{"a lab has one configuration for all its switches; change one under nodes, like nodes.leaf0.qos"};
  return config_.respond(request);
}

/// In a request that names no switch, the port names a link or a host. A link is tapped at the switch that it names
/// first, and a host at its leaf.
api::Response LabOperator::capture(const api::Request& request) {
  const Topology& topology = plan_.lab.topology;
  CaptureRequest query = CaptureRequest::parse(request.body);
  std::optional<NodeId> node;
  if (!request.switch_name.empty()) {
    node = switch_named(request.switch_name, topology);
  } else if (const std::optional<NodeId> named = topology.find_node(query.port); named && !topology.is_host(*named)) {
    node = named;
    query.port.clear();
  } else if (!query.port.empty() && lower_case(query.port) != "any") {
    WireId wire = named ? topology.uplink_of(default_nic_of(*named)) : topology.wire_named(query.port);
    if (topology.is_host(topology.wires()[wire].from)) wire = reverse_of(wire);
    node = topology.wires()[wire].from;
    query.port = topology.port_name(wire);
  }
  return captures_.open(query, node ? std::optional<std::size_t>{*node - topology.host_count()} : std::nullopt,
                        live_.executor().fetch([&] { return calendar_of(live_); }));
}

LabOperator::Change LabOperator::plan_for(const ConfigSource& source) const {
  const Topology& topology = plan_.lab.topology;
  const std::vector<Difference> fixed =
      differences(fixed_part_of(config_.running().document, topology), fixed_part_of(source.document, topology));
  if (!fixed.empty()) {
    throw InputError{quote(fixed.front().key) +
                     " cannot change while a lab is up; only its switches' settings can, under switches or a switch's "
                     "entry in nodes"};
  }
  LivePlan next = plan_live(source.document, source.folder, plan_.dilation);
  if (next.lab.tenant_of != plan_.lab.tenant_of)
    throw InputError{"this would move hosts into or out of an overlay, and so change their addresses; restart the lab"};
  Change change{{}, std::move(next.lab.warnings)};
  if (!std::ranges::equal(next.hosts, plan_.hosts, would_start_alike))
    change.warnings.emplace_back("the hosts keep the MTU and the map from DSCP to priority that they started with");
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    SwitchConfig& config = next.lab.plan_of(node).config;
    const VirtualSwitch& running = live_.fabric().nodes().switch_at(node);
    keep_numbers(config, running.plan().config);
    check_room_for_vteps(config, live_.executor().fetch([&] { return running.controller().vteps().ids(); }));
    change.switches.push_back(plan_change(std::move(config), running.plan()));
  }
  return change;
}

ConfigManager::Outcome LabOperator::apply(const ConfigSource& source, const std::function<void()>& store) {
  Change change = plan_for(source);
  store();
  const auto reconfigure = [&](std::span<Controller* const> controllers, Time now) {
    for (std::size_t index = 0; index < controllers.size(); ++index) {
      SwitchPlan& plan = change.switches[index];
      try {
        // The switch may have learned more VTEPs since the change was planned.
        check_room_for_vteps(plan.config, controllers[index]->vteps().ids());
      } catch (const InputError& error) {
        change.warnings.push_back(plan.config.name + " keeps its settings: " + error.what());
        continue;
      }
      controllers[index]->reconfigure(std::move(plan), now);
    }
  };
  change_controllers(live_, {reconfigure});
  return {std::move(change.warnings)};
}

/// The first switch keeps the lab's own events.
void LabOperator::log_event(const std::string& text) {
  log_info("{}", text);
  live_.executor().run([&] {
    EventLog& event_log = live_.fabric().nodes().switch_at(plan_.lab.topology.host_count()).event_log();
    event_log.record("config", text);
    event_log.stamp(live_.fabric().now());
  });
}

}  // namespace weft::lab
