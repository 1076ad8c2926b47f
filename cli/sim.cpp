#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "cli/captures.hpp"
#include "cli/commands.hpp"
#include "cli/output_folder.hpp"
#include "cli/sim_summary.hpp"
#include "control/config/document.hpp"
#include "lab/config/memory_budget.hpp"
#include "lab/config/read_lab.hpp"
#include "lab/explain/words.hpp"
#include "lab/report.hpp"
#include "node/draft_file.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using WallClock = std::chrono::steady_clock;

volatile std::sig_atomic_t interrupted = 0;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

/// The first signal ends the run with what it has so far, and a second ends the process.
void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A reader that leaves early, as head does, must not cost the run its files.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
}

/// One line that rewrites itself on a terminal, and a line now and then in a log.
class Progress {
 public:
  explicit Progress(const lab::Simulation& simulation) : simulation_{simulation} {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (on_terminal_) std::cerr << "\r\033[K";
  }

  void show() {
    if (WallClock::now() < next_) return;
    next_ = WallClock::now() + (on_terminal_ ? 200ms : 5s);
    const lab::Lab& lab = simulation_.lab();
    const std::string line = fmt::format("at {}{}: {} of {} ended, {}", lab::in_words(simulation_.fabric().now()),
                                         lab.end == never ? "" : " of " + lab::in_words(lab.end),
                                         simulation_.traffic().ended(), lab::counted(lab.flows.size(), "flow"),
                                         lab::counted(simulation_.fabric().packet_hops(), "packet-hop"));
    std::cerr << (on_terminal_ ? "\r\033[K" + line : "weft: " + line + "\n") << std::flush;
  }

 private:
  const lab::Simulation& simulation_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  WallClock::time_point next_ = WallClock::now() + 500ms;
};

void write_csv(const fs::path& folder, const lab::Simulation& simulation, const lab::Result& result) {
  for (const lab::CsvFile& table : lab::csv_files()) {
    const DraftFile file{folder / table.name};
    std::ofstream out{file.path()};
    table.write(out, simulation, result);
    out.close();
    if (!out) file.fail();
    file.publish();
  }
  if (const auto full = simulation.recorder().full_at()) {
    std::cerr << "weft: warning: the time series end at " << lab::in_words(*full) << ", after "
              << lab::counted(lab::Recorder::most_samples, "sample") << "; raise record.every, or record less\n";
  }
}

lab::Lab load_lab(const SimOptions& options, bool whole_frames) {
  Setting document = load_document(options.file, options.overrides);
  if (options.seed) {
    Setting seed = Setting::argument("--seed", *options.seed);
    seed.key = "seed";
    if (document.kind == Setting::Kind::map) document.merge({Setting::Kind::map, {}, {}, {seed}, {}});
  }
  return lab::read_lab(document, {lab::available_memory(), whole_frames});
}

}  // namespace

int sim_command(const SimOptions& options) {
  const WallClock::time_point began = WallClock::now();
  const lab::Keeping keeping{.whole_frames = options.verify || !options.captures.empty(),
                             .samples = !options.csv.empty()};
  const lab::Lab lab = load_lab(options, keeping.whole_frames);
  for (const std::string& warning : lab.warnings) std::cerr << "weft: warning: " << warning << '\n';
  std::optional<OutputFolder> folder;
  if (!options.csv.empty()) {
    folder.emplace("--csv", options.csv);
    if (access(options.csv.c_str(), W_OK) != 0)
      throw InputError{"--csv " + quote(options.csv.string()) + ": cannot write in this folder"};
  }
  catch_interrupts();
  Captures captures{options.captures, options.file, lab.topology};
  lab::Simulation simulation{lab, keeping};
  captures.attach(simulation.fabric());

  const lab::Result result = [&] {
    Progress progress{simulation};
    return simulation.run([&] {
      progress.show();
      return interrupted == 0;
    });
  }();
  if (options.json) {
    lab::write_json(std::cout, simulation, result, options.verify);
  } else {
    std::cout << render_result(lab, result, options.verify);
  }
  std::cout.flush();
  captures.finish();
  if (folder) write_csv(options.csv, simulation, result);
  std::cerr << fmt::format("weft: simulated {} and {} in {:.2f} s\n", lab::in_words(result.end),
                           lab::counted(result.packet_hops, "packet-hop"),
                           std::chrono::duration<double>(WallClock::now() - began).count());
  return result.failed() || result.ending == lab::Ending::interrupted ? exit_failed : exit_done;
}

}  // namespace weft
