#include "node/replay.hpp"

#include <deque>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/output_folder.hpp"
#include "cli/render.hpp"
#include "control/config/read_switch.hpp"
#include "control/topics.hpp"
#include "packet/heap_pool.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

using Inputs = std::vector<std::pair<PortId, std::unique_ptr<FrameSource>>>;

fs::path output_file(const ReplayOptions& options, const PortConfig& port) {
  return options.out / (port.name + ".pcap");
}

Inputs open_inputs(const ReplayOptions& options, const SwitchConfig& config) {
  Inputs inputs;
  for (const std::string& argument : options.inputs) {
    const Origin origin{"--in " + quote(argument), {}};
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos) origin.fail("expected PORT=FILE, like " + config.ports[0].name + "=in.pcap");
    const Setting name = Setting::argument(origin.place, argument.substr(0, equals));
    const PortId port = name.parse([&](std::string_view text) { return find_port(config, text); });
    const fs::path file = argument.substr(equals + 1);
    for (const PortConfig& other : config.ports) {
      if (std::error_code missing; fs::equivalent(file, output_file(options, other), missing)) {
        origin.fail("the output would overwrite this file; choose another folder for --out");
      }
    }
    inputs.emplace_back(port, std::make_unique<CaptureReader>(file));
  }
  return inputs;
}

}  // namespace

int replay_command(const ReplayOptions& options) {
  SwitchPlan plan = plan_switch(load_switch_config(options.file, options.overrides),
                                {.shards = options.workers, .seed = options.seed});
  for (const std::string& warning : plan.warnings) std::cerr << "weft: warning: " << warning << '\n';
  Inputs inputs = open_inputs(options, plan.config);
  const OutputFolder folder{"--out", options.out};
  std::deque<CaptureWriter> outputs;
  for (const PortConfig& port : plan.config.ports) outputs.emplace_back(output_file(options, port));

  HeapPool pool;
  Replay replay{std::move(plan), pool,
                options.ignore_pause ? Replay::Senders::ignore_pause : Replay::Senders::obey_pause,
                [&](PortId port, Time time, ByteView frame) { outputs[port].write(time, frame); }};
  for (auto& [port, source] : inputs) replay.add_input(port, std::move(source));
  replay.run();
  for (CaptureWriter& output : outputs) output.flush();
  for (CaptureWriter& output : outputs) output.finish();

  const Json counters = describe_topic("counters", replay.node().controller(), replay.node().report(replay.now()));
  std::cout << (options.json ? render_json(counters) : render_topic("counters", counters));
  return exit_done;
}

}  // namespace weft
