#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "lab/sim/simulation.hpp"

// A run's result, written out. The names in JSON and CSV are fixed: scripts are written against them.
namespace weft::lab {

struct CompletionTimes {
  Duration p50{};
  Duration p99{};
  Duration max{};
};

/// By nearest rank, over the flows that are done.
CompletionTimes completion_times(const Result& result);

std::string to_text(Ending ending);
/// A flow that the run's end found running is "cut", and one that it found waiting is "not_started".
std::string to_text(FlowState state);

/// `verified` adds what the hosts checked.
void write_json(std::ostream& out, const Simulation& simulation, const Result& result, bool verified);

struct CsvFile {
  std::string name;
  void (*write)(std::ostream&, const Simulation&, const Result&);
};

/// Every run writes them all, so that none in a folder is an earlier run's.
std::vector<CsvFile> csv_files();

}  // namespace weft::lab
