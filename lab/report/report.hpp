#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "config/json.hpp"
#include "lab/sim/simulation.hpp"
#include "mgmt/show/topics.hpp"

// A run's result, written out. The names in JSON and CSV are fixed: scripts are written against them.
namespace weft::lab {

std::string to_text(Ending ending);
/// A flow that the run's end found running is "cut", and one that it found waiting is "not_started".
std::string to_text(FlowState state);
/// Whose values a congestion control runs with: empty if it has no variants. DCQCN's `paper` rules come with weft's own
/// timers and steps, so they are "weft" unless the file sets others: "paper" for the published ones, or else "custom".
std::string tuning_of(const CongestionScheme& scheme);

// Writes a run's whole result. `verified` adds what the hosts checked.
void write_json(std::ostream& out, const Simulation& simulation, const Result& result, bool verified);
/// What write_json() writes, without the findings, the flows and the switches.
Json describe_totals(const Lab& lab, const Result& result, bool verified);
/// A finding without its list of flows.
Json describe_finding(const Finding& finding);
Json describe_findings(const Result& result);

struct CsvFile {
  std::string name;
  void (*write)(std::ostream&, const Simulation&, const Result&);
};

/// Every run writes all of these files, so that none in a folder is left from an earlier run.
std::vector<CsvFile> csv_files();

/// A cell that no spreadsheet splits or takes for a formula.
std::string csv_text(const std::string& text);

/// The file of completion times that HPCC's simulator writes, and its scripts read.
void write_hpcc_results(std::ostream& out, const Lab& lab, const Result& result);

}  // namespace weft::lab
