#include "switch/replay.hpp"

#include <sys/stat.h>

#include <deque>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/commands.hpp"
#include "cli/output_folder.hpp"
#include "cli/render/render.hpp"
#include "config/switch_file.hpp"
#include "mgmt/show/topics.hpp"
#include "os/process.hpp"
#include "packet/heap_pool.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

using Inputs = std::vector<std::pair<PortId, std::unique_ptr<CaptureReader>>>;

fs::path output_file(const ReplayOptions& options, const PortConfig& port) {
  return options.out / (port.name + ".pcap");
}

/// A value that is equal for every name of one regular file.
std::optional<std::pair<dev_t, ino_t>> identity_of(const fs::path& file) {
  struct stat found{};
  if (stat(file.c_str(), &found) != 0 || !S_ISREG(found.st_mode)) return std::nullopt;
  return std::pair{found.st_dev, found.st_ino};
}

void warn_of_other_frames(const CaptureReader& input) {
  if (input.frames_passed_over() == 0) return;
  std::cerr << "weft: warning: " << input.file().string() << ": left out "
            << counted(input.frames_passed_over(), "frame") << " of interfaces that are not Ethernet\n";
}

Inputs open_inputs(const ReplayOptions& options, const SwitchConfig& config) {
  std::set<std::pair<dev_t, ino_t>> replaced;
  for (const PortConfig& port : config.ports) {
    if (const auto identity = identity_of(output_file(options, port))) replaced.insert(*identity);
  }
  Inputs inputs;
  for (const std::string& argument : options.inputs) {
    const Origin origin{"--in " + quote(argument), {}};
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos) origin.fail("expected PORT=FILE, like " + config.ports[0].name + "=in.pcap");
    const Setting name = Setting::argument(origin.place, argument.substr(0, equals));
    const PortId port = name.parse([&](std::string_view text) { return find_port(config, text); });
    const fs::path file = argument.substr(equals + 1);
    if (const auto identity = identity_of(file); identity && replaced.contains(*identity))
      origin.fail("the output would overwrite this file; choose another folder for --out");
    inputs.emplace_back(port, std::make_unique<CaptureReader>(file));
  }
  return inputs;
}

}  // namespace

int replay_command(const ReplayOptions& options) {
  raise_descriptor_limit();
  SwitchPlan plan = plan_switch(load_switch_config(options.file, options.overrides),
                                {.shards = options.workers, .seed = options.seed});
  for (const std::string& warning : plan.warnings) std::cerr << "weft: warning: " << warning << '\n';
  Inputs inputs = open_inputs(options, plan.config);
  const OutputFolder folder{"--out", options.out};
  std::deque<CaptureWriter> outputs;
  std::vector<CaptureWriter*> all_outputs;
  all_outputs.reserve(plan.config.ports.size());
  for (const PortConfig& port : plan.config.ports)
    all_outputs.push_back(&outputs.emplace_back(output_file(options, port)));

  HeapPool pool;
  Replay replay{std::move(plan), pool,
                options.ignore_pause ? Replay::Senders::ignore_pause : Replay::Senders::obey_pause,
                [&](PortId port, Time time, ByteView frame) { outputs[port].write(time, frame); }};
  std::vector<const CaptureReader*> readers;
  for (auto& [port, reader] : inputs) {
    readers.push_back(reader.get());
    replay.add_input(port, std::move(reader));
  }
  replay.run();
  CaptureWriter::finish_all(all_outputs);
  for (const CaptureReader* reader : readers) warn_of_other_frames(*reader);

  const Json counters = describe_topic("counters", replay.node().controller(), replay.node().report(replay.now()));
  std::cout << (options.json ? render_json(counters) : render_topic("counters", counters));
  return exit_done;
}

}  // namespace weft
