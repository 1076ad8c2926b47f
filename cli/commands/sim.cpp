#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/captures.hpp"
#include "cli/commands/sim_run.hpp"
#include "cli/commands/sim_vary.hpp"
#include "cli/output_folder.hpp"
#include "cli/render/progress_line.hpp"
#include "cli/render/sim_summary.hpp"
#include "config/document.hpp"
#include "lab/report/explain/words.hpp"
#include "os/clock.hpp"

namespace weft {
namespace {

double seconds_since(Time began) { return std::chrono::duration<double>(monotonic_now() - began).count(); }

std::string progress_of(const lab::Simulation& simulation) {
  if (simulation.is_explaining())
    return "running again without its faults, to measure what they cost; Ctrl-C skips this";
  const lab::Lab& lab = simulation.lab();
  return fmt::format("at {}{}: {} of {} ended, {}", lab::in_words(simulation.fabric().now()),
                     lab.end == never ? "" : " of " + lab::in_words(lab.end), simulation.traffic().ended(),
                     counted(lab.flows.size(), "flow"),
                     counted(simulation.fabric().links().packet_hops(), "packet-hop"));
}

int run_alone(const SimOptions& options, const Setting& document, Time began) {
  const lab::Allowance allowance = allowance_for(options, 1);
  const lab::Lab lab = lab::read_lab(document, allowance);
  for (const std::string& warning : lab.warnings) std::cerr << "weft: warning: " << warning << '\n';
  catch_interrupts(true);
  Captures captures{options.captures, {options.file, options.report, options.fct}, lab.topology};
  lab::Simulation simulation{lab, simulation_options_for(options)};
  captures.attach(simulation.fabric());

  const lab::Result result = [&] {
    ProgressLine progress;
    return simulation.run(
        [&] {
          if (progress.is_due()) progress.show(progress_of(simulation));
          return !was_interrupted();
        },
        {allowance.memory, &document, options.control_runs});
  }();
  if (options.json) {
    lab::write_json(std::cout, simulation, result, options.verify);
  } else {
    std::cout << render_result(lab, result, options.verify);
  }
  std::cout.flush();
  captures.finish();
  if (!options.csv.empty()) {
    if (const auto warning = write_csv(options.csv, simulation, result))
      std::cerr << "weft: warning: " << *warning << '\n';
  }
  if (!options.fct.empty())
    write_file(options.fct, [&](std::ostream& out) { lab::write_hpcc_results(out, lab, result); });
  if (!options.report.empty())
    write_report(options.report, options.file, {}, Json::array({record_of(simulation, result, options)}));
  std::cerr << fmt::format("weft: simulated {} and {} in {:.2f} s\n", lab::in_words(result.end),
                           counted(result.packet_hops, "packet-hop"), seconds_since(began));
  return status_of(result);
}

}  // namespace

int sim_command(const SimOptions& options) {
  const Time began = monotonic_now();
  const lab::Variations variations{load_document(options.file, {}), {options.overrides, options.varied, options.seed}};
  std::optional<OutputFolder> folder;
  if (!options.csv.empty()) {
    folder.emplace("--csv", options.csv);
    if (access(options.csv.c_str(), W_OK) != 0)
      throw InputError{"--csv " + quote(options.csv.string()) + ": cannot write in this folder"};
  }
  check_output_files(options.file, {{"--report", options.report}, {"--fct", options.fct}});
  if (variations.axes().empty()) return run_alone(options, variations.document_of(0), began);
  catch_interrupts(true);
  const int status = run_variations(options, variations);
  std::cerr << fmt::format("weft: {} in {:.2f} s\n", counted(variations.runs(), "run"), seconds_since(began));
  return status;
}

}  // namespace weft
