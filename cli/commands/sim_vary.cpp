#include "cli/commands/sim_vary.hpp"

#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "cli/commands/sim_run.hpp"
#include "cli/render/progress_line.hpp"
#include "cli/render/sim_table.hpp"
#include "lab/report/explain/words.hpp"
#include "os/child_pool.hpp"
#include "os/scheduling.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// fct.txt becomes fct-3.txt.
fs::path numbered(const fs::path& file, std::size_t run) {
  return file.parent_path() / (file.stem().string() + "-" + std::to_string(run) + file.extension().string());
}

/// Does one run, in a child process. The first line of its output is its record, and with --json its whole result
/// follows.
std::string run_one(const SimOptions& options, const Setting& document, const lab::Allowance& allowance,
                    std::size_t run) {
  catch_interrupts(false);
  const lab::Lab lab = lab::read_lab(document, allowance);
  lab::Simulation simulation{lab, simulation_options_for(options)};
  const lab::Result result =
      simulation.run([] { return !was_interrupted(); }, {allowance.memory, &document, options.control_runs});
  Json record = record_of(simulation, result, options);
  record["status"] = status_of(result);
  if (!options.csv.empty()) {
    const fs::path folder = options.csv / ("run-" + std::to_string(run));
    fs::create_directories(folder);
    if (const auto warning = write_csv(folder, simulation, result)) record["warnings"].push_back(*warning);
  }
  if (!options.fct.empty()) {
    write_file(numbered(options.fct, run), [&](std::ostream& out) { lab::write_hpcc_results(out, lab, result); });
  }
  std::ostringstream out;
  out << json_text(record) << '\n';
  if (options.json) lab::write_json(out, simulation, result, options.verify);
  return std::move(out).str();
}

Json value_of(const Setting& setting) {
  Json value;
  if (setting.kind == Setting::Kind::scalar) {
    const std::optional<std::uint64_t> number = parse_unsigned(setting.scalar);
    const bool is_truth = setting.scalar == "true" || setting.scalar == "false";
    return number ? Json(*number) : is_truth ? Json(setting.scalar == "true") : Json(setting.scalar);
  }
  if (setting.kind != Setting::Kind::nothing)
    value = setting.kind == Setting::Kind::map ? Json::object() : Json::array();
  for (const Setting& child : setting.children) {
    if (value.is_object()) {
      value[child.key] = value_of(child);
    } else {
      value.push_back(value_of(child));
    }
  }
  return value;
}

class Runs {
 public:
  Runs(const SimOptions& options, const lab::Variations& variations)
      : options_{options}, variations_{variations}, records_(variations.runs(), nullptr), results_(variations.runs()) {
    for (const lab::Variations::Axis& axis : variations.axes()) axes_.push_back(axis.key);
  }

  void run() {
    const std::size_t at_once = std::min(options_.jobs.value_or(allowed_cores().size()), variations_.runs());
    const lab::Allowance allowance = allowance_for(options_, at_once);
    ProgressLine progress;
    std::size_t ended = 0;
    const auto work = [&](std::size_t run) {
      try {
        return run_one(options_, variations_.document_of(run), allowance, run);
      } catch (const InputError& error) {
        return json_text({{"error", error.what()}, {"status", exit_bad_input}});
      }
    };
    const auto on_end = [&](std::size_t run, ChildPool::Outcome outcome) {
      ++ended;
      take(run, std::move(outcome));
    };
    const auto should_stop = [&] {
      if (progress.is_due()) progress.show(fmt::format("{} of {} ended", ended, counted(variations_.runs(), "run")));
      return was_interrupted();
    };
    ChildPool{at_once, work, on_end, should_stop}.run(variations_.runs());
  }

  int report() {
    const auto count = [&](int status) {
      return static_cast<std::size_t>(
          std::ranges::count(records_, status, [](const Json& record) { return record.at("status").get<int>(); }));
    };
    if (count(exit_bad_input) == records_.size()) throw InputError{records_[0].at("error").get<std::string>()};
    const int status = count(exit_done) == records_.size() ? exit_done : exit_failed;
    warn();
    if (options_.json) {
      print_json();
    } else {
      std::cout << render_runs(axes_, records_);
    }
    std::cout.flush();
    if (!options_.csv.empty())
      write_file(options_.csv / "runs.csv", [&](std::ostream& out) { write_runs_csv(out, axes_, records_); });
    if (!options_.report.empty()) write_report(options_.report, options_.file, axes_, std::move(records_));
    return status;
  }

 private:
  void take(std::size_t run, ChildPool::Outcome outcome) {
    const std::size_t line_end = std::min(outcome.output.find('\n'), outcome.output.size());
    Json& record = records_[run] = outcome.output.empty()
                                       ? Json{{"error", outcome.failure}, {"status", exit_failed}}
                                       : parse_json(std::string_view{outcome.output}.substr(0, line_end));
    record["labels"] = Json::array();
    for (std::size_t axis = 0; axis < axes_.size(); ++axis)
      record["labels"].push_back(variations_.value_in(run, axis).label);
    results_[run] = std::move(outcome.output.erase(0, line_end + 1));
  }

  void warn() const {
    std::set<std::string> told;
    for (const Json& record : records_) {
      for (const std::string& warning : record.value("warnings", std::vector<std::string>{})) {
        if (told.insert(warning).second) std::cerr << "weft: warning: " << warning << '\n';
      }
    }
  }

  void print_json() const {
    for (std::size_t run = 0; run < records_.size(); ++run) {
      Json settings;
      for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        const lab::Variations::Value& value = variations_.value_in(run, axis);
        settings[axes_[axis]] = variations_.axes()[axis].has_cases ? Json(value.label) : value_of(value.setting);
      }
      std::cout << (run == 0 ? "[" : ",") << "{\n  \"settings\": " << json_text(settings) << ',';
      if (records_[run].contains("error")) {
        std::cout << "\n  \"error\": " << json_text(records_[run].at("error")) << "\n}";
      } else {
        std::cout << trimmed(results_[run]).substr(1);
      }
    }
    std::cout << "]\n";
  }

  const SimOptions& options_;
  const lab::Variations& variations_;
  std::vector<std::string> axes_;
  Json records_;
  std::vector<std::string> results_;
};

/// Reads the labs in this process until one is valid, since a process for each of thousands of runs is a slow way to
/// learn of a mistake that they all have.
void refuse_if_all_are_invalid(const SimOptions& options, const lab::Variations& variations) {
  constexpr std::size_t few_runs = 100;
  if (variations.runs() <= few_runs) return;
  const lab::Allowance allowance = allowance_for(options, 1);
  std::optional<std::string> first_cause;
  for (std::size_t run = 0; run < variations.runs() && !was_interrupted(); ++run) {
    try {
      lab::read_lab(variations.document_of(run), allowance);
      return;
    } catch (const InputError& error) {
      if (!first_cause) first_cause = error.what();
    }
  }
  if (first_cause) throw InputError{*first_cause};
}

}  // namespace

int run_variations(const SimOptions& options, const lab::Variations& variations) {
  if (!options.captures.empty())
    throw InputError{"--capture is for one run; choose it with --set in place of each key that varies"};
  refuse_if_all_are_invalid(options, variations);
  Runs runs{options, variations};
  runs.run();
  return runs.report();
}

}  // namespace weft
