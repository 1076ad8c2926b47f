#include "cli/commands/sim_run.hpp"

#include <unistd.h>

#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cli/captures.hpp"
#include "cli/render/sim_summary.hpp"
#include "lab/config/memory_budget.hpp"
#include "lab/report/explain/words.hpp"
#include "lab/report/page/page.hpp"
#include "os/draft_file.hpp"
#include "os/memory.hpp"
#include "os/signals.hpp"

namespace weft {

namespace fs = std::filesystem;

namespace {

volatile std::sig_atomic_t interrupted = 0;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void fill(const DraftFile& draft, const std::function<void(std::ostream&)>& write) {
  std::ofstream out{draft.path()};
  write(out);
  out.close();
  if (!out) draft.fail();
}

}  // namespace

void catch_interrupts(bool only_once) {
  handle_signals(
      {SIGINT, SIGTERM}, [](int /*signal*/) { interrupted = 1; }, only_once ? SA_RESETHAND | SA_RESTART : SA_RESTART);
  // A reader that leaves early, as head does, must not cost the run its files.
  handle_signals({SIGPIPE}, SIG_IGN);
}

bool was_interrupted() { return interrupted != 0; }

lab::SimulationOptions simulation_options_for(const SimOptions& options) {
  return {.whole_frames = options.verify || !options.captures.empty(),
          .audit = options.verify,
          .samples = !options.csv.empty(),
          .timeline = !options.report.empty()};
}

lab::Allowance allowance_for(const SimOptions& options, std::size_t runs_at_once) {
  return {.memory = available_memory() / static_cast<std::int64_t>(runs_at_once),
          .whole_frames = simulation_options_for(options).whole_frames,
          .folder = options.file.parent_path()};
}

void check_output_files(const fs::path& lab_file, const std::vector<std::pair<std::string, fs::path>>& outputs) {
  std::vector<fs::path> taken{real_path(lab_file)};
  for (const auto& [flag, file] : outputs) {
    if (file.empty()) continue;
    const Origin origin{flag + " " + quote(file.string()), {}};
    std::error_code error;
    const fs::path real = real_path(file);
    if (fs::is_directory(file, error)) origin.fail("that is a folder; name a file");
    if (std::ranges::count(taken, real) > 0)
      origin.fail("that is the lab's file or another output's; choose another name");
    const bool is_device = fs::exists(file, error) && !fs::is_regular_file(file, error);
    if (!is_device && !(fs::is_directory(real.parent_path(), error) && access(real.parent_path().c_str(), W_OK) == 0)) {
      origin.fail("its folder is missing or cannot be written in");
    }
    taken.push_back(real);
  }
}

void write_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write) {
  const DraftFile draft{file};
  fill(draft, write);
  draft.publish();
}

std::optional<std::string> write_csv(const std::filesystem::path& folder, const lab::Simulation& simulation,
                                     const lab::Result& result) {
  // The tables are published all or none, so that those in a folder are of one run.
  std::deque<DraftFile> drafts;
  for (const lab::CsvFile& table : lab::csv_files()) {
    fill(drafts.emplace_back(folder / table.name), [&](std::ostream& out) { table.write(out, simulation, result); });
  }
  DraftFile::publish_all(drafts);
  const std::optional<Time> full = simulation.recorder().full_at();
  if (!full) return {};
  return "the time series end at " + lab::in_words(*full) + ", after " + counted(lab::Recorder::max_samples, "sample") +
         "; raise record.every, or record less";
}

Json record_of(const lab::Simulation& simulation, const lab::Result& result, const SimOptions& options) {
  const lab::Lab& lab = simulation.lab();
  Json record{{"labels", Json::array()},
              {"warnings", lab.warnings},
              {"description", describe_run(lab)},
              {"totals", lab::describe_totals(lab, result, options.verify)},
              {"findings", lab::describe_findings(result)}};
  if (!options.report.empty()) record["detail"] = lab::describe_detail(lab, simulation.timeline(), result);
  return record;
}

void write_report(const fs::path& file, const fs::path& lab_file, const std::vector<std::string>& axes, Json records) {
  const auto named = std::find_if(records.begin(), records.end(), [](const Json& record) {
    return record.contains("totals") && record["totals"].contains("name");
  });
  const std::string name =
      named != records.end() ? (*named)["totals"]["name"].get<std::string>() : lab_file.filename().string();
  write_file(file, [&](std::ostream& out) { lab::write_page(out, name, axes, std::move(records)); });
}

}  // namespace weft
