#pragma once

#include <filesystem>
#include <functional>
#include <ostream>

#include "cli/commands.hpp"
#include "lab/config/read_lab.hpp"
#include "lab/report/report.hpp"

// What one run of weft sim needs, whether it is alone or one of many. weft up shares the output files.
namespace weft {

/// From now on SIGINT and SIGTERM end a run with what it has so far. With `only_once`, a second ends the process.
void catch_interrupts(bool only_once);
bool was_interrupted();

lab::SimulationOptions simulation_options_for(const SimOptions& options);
lab::Allowance allowance_for(const SimOptions& options, std::size_t runs_at_once);

/// Checks the output files before a run, which may be long. Each output has its flag, and may be empty. Throws
/// InputError.
void check_output_files(const std::filesystem::path& lab_file,
                        const std::vector<std::pair<std::string, std::filesystem::path>>& outputs);
/// The file takes its name only once it is whole. Throws std::system_error.
void write_file(const std::filesystem::path& file, const std::function<void(std::ostream&)>& write);
/// Writes a run's CSV tables. Returns a warning, or nothing.
std::optional<std::string> write_csv(const std::filesystem::path& folder, const lab::Simulation& simulation,
                                     const lab::Result& result);

/// What a table and a report show of a run.
Json record_of(const lab::Simulation& simulation, const lab::Result& result, const SimOptions& options);
void write_report(const std::filesystem::path& file, const std::filesystem::path& lab_file,
                  const std::vector<std::string>& axes, Json records);

inline int status_of(const lab::Result& result) {
  return result.failed() || result.ending == lab::Ending::interrupted ? exit_failed : exit_done;
}

}  // namespace weft
