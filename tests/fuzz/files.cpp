// Every file that weft reads. A reader may throw InputError and nothing else, and what it accepts must be usable.

#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/render/decode/layers.hpp"
#include "config/document.hpp"
#include "config/switch_file.hpp"
#include "lab/config/read_lab.hpp"
#include "lab/config/variations.hpp"
#include "lab/report/report.hpp"
#include "mgmt/api/request.hpp"
#include "mgmt/history/config_history.hpp"
#include "tests/fuzz/switches.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/bench.hpp"

namespace weft::test::fuzz {
namespace {

std::optional<SwitchPlan> plan_if_valid(std::vector<Input> parts) try {
  Setting document = parse_document(parts.front().text(), "leaf.yaml");
  for (Input& assignment : std::span{parts}.subspan(1)) apply_override(document, assignment.text());
  return plan_switch(read_switch_config(document), {.operated = true});
} catch (const InputError&) {
  return {};
}

void read_history(const std::string& text) try {
  const Scratch scratch;
  const ConfigHistory history = HistoryFile{scratch.write("history.json", text)}.load().value();
  for (const ConfigVersion& version : history.versions) describe_version(version);
  parse_document(history.last_confirmed().document, "version");
} catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
}

std::optional<lab::Lab> lab_if_valid(std::vector<Input> parts) try {
  const Scratch scratch;
  for (std::size_t index = 1; index < parts.size(); ++index) scratch.write(std::to_string(index), parts[index].text());
  const lab::Variations variations{parse_document(parts.front().text(), "lab.yaml"), {}};
  return lab::read_lab(variations.document_of(variations.runs() - 1),
                       {.memory = megabytes(100), .folder = scratch.folder()});
} catch (const InputError&) {
  return {};
}

}  // namespace

/// A switch's file and then --set arguments, or else a history of configurations.
void switch_file(Input input) {
  if (const std::string whole = Input{input}.text(); whole.starts_with("{\"")) read_history(whole);
  std::optional<SwitchPlan> plan = input.empty() ? std::nullopt : plan_if_valid(input.parts(4));
  if (!plan) return;
  const std::string effective = api::Response::of(describe_config(*plan)).body;
  const bool had_other_bytes_than_utf8 = effective.find("\ufffd") != std::string::npos;
  if (!had_other_bytes_than_utf8) {
    EXPECT_NO_THROW(plan_of(effective)) << "what is in effect must read back: " << effective;
  }
  HeapPool pool;
  VirtualSwitch node{std::move(*plan), pool};
  node.run_timers({});
}

/// A lab's file, and then the files that it can name as 1, 2 and 3: htsim's, HPCC's, and distributions of sizes.
void lab_file(Input input) {
  const std::optional<lab::Lab> lab = input.empty() ? std::nullopt : lab_if_valid(input.parts(4));
  // Larger ones would take all the time, and are read by the same code.
  if (!lab || lab->switches.size() > 8 || lab->flows.size() > 200) return;
  lab::Simulation simulation{*lab};
  const lab::Result result = simulation.run([] { return false; });
  std::ostringstream json;
  lab::write_json(json, simulation, result, false);
  EXPECT_TRUE(Json::accept(json.str()));
}

void capture(Input input) try {
  const Scratch scratch;
  CaptureReader reader{scratch.write("frames.pcap", input.text())};
  for (std::uint64_t number = 1; std::optional<CapturedFrame> frame = reader.next_as_captured(); ++number) {
    Json layers{{"frame", number}, {"time_ns", frame->time.time_since_epoch().count()}, {"elapsed_us", 0.0}};
    decode::add_layers(layers, std::move(*frame));
    EXPECT_FALSE(layers.dump().empty());
    EXPECT_EQ(decode::to_line(layers).find_first_of("\n\x1b"), std::string::npos);
  }
} catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace weft::test::fuzz
