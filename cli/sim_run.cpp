#include "cli/sim_run.hpp"

#include <csignal>
#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>

#include "cli/sim_summary.hpp"
#include "lab/config/memory_budget.hpp"
#include "lab/explain/words.hpp"
#include "lab/page/page.hpp"
#include "node/draft_file.hpp"

namespace weft {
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
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  action.sa_flags = only_once ? SA_RESETHAND | SA_RESTART : SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A reader that leaves early, as head does, must not cost the run its files.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

bool was_interrupted() { return interrupted != 0; }

lab::Keeping keeping_for(const SimOptions& options) {
  return {.whole_frames = options.verify || !options.captures.empty(),
          .audit = options.verify,
          .samples = !options.csv.empty(),
          .timeline = !options.report.empty()};
}

lab::Allowance allowance_for(const SimOptions& options, std::size_t runs_at_once) {
  return {.memory = lab::available_memory() / static_cast<std::int64_t>(runs_at_once),
          .whole_frames = keeping_for(options).whole_frames,
          .folder = options.file.parent_path()};
}

void write_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write) {
  const DraftFile draft{file};
  fill(draft, write);
  draft.publish();
}

std::optional<std::string> write_csv(const std::filesystem::path& folder, const lab::Simulation& simulation,
                                     const lab::Result& result) {
  // All or none, so that the tables in a folder are of one run.
  std::deque<DraftFile> drafts;
  for (const lab::CsvFile& table : lab::csv_files()) {
    fill(drafts.emplace_back(folder / table.name), [&](std::ostream& out) { table.write(out, simulation, result); });
  }
  DraftFile::publish_all(drafts);
  const std::optional<Time> full = simulation.recorder().full_at();
  if (!full) return {};
  return "the time series end at " + lab::in_words(*full) + ", after " +
         counted(lab::Recorder::most_samples, "sample") + "; raise record.every, or record less";
}

Json record_of(const lab::Simulation& simulation, const lab::Result& result, const SimOptions& options) {
  const lab::Lab& lab = simulation.lab();
  Json record{{"labels", Json::array()},
              {"warnings", lab.warnings},
              {"description", describe_run(lab)},
              {"totals", lab::describe_totals(lab, result, options.verify)},
              {"findings", Json::array()}};
  for (const lab::Finding& finding : result.findings) record["findings"].push_back(lab::describe_finding(finding));
  if (!options.report.empty()) record["detail"] = lab::describe_detail(simulation, result);
  return record;
}

void write_report(const SimOptions& options, const std::vector<std::string>& axes, Json records) {
  const auto named = std::find_if(records.begin(), records.end(), [](const Json& record) {
    return record.contains("totals") && record["totals"].contains("name");
  });
  const std::string name =
      named != records.end() ? (*named)["totals"]["name"].get<std::string>() : options.file.filename().string();
  write_file(options.report, [&](std::ostream& out) { lab::write_page(out, name, axes, std::move(records)); });
}

}  // namespace weft
