#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "control/json.hpp"
#include "lab/report.hpp"

// The HTML report. Its scripts draw everything from one JSON value.
namespace weft::lab {

/// A run's charts and its topology, for the `detail` of its record. The simulation must have kept its timeline.
Json describe_detail(const Simulation& simulation, const Result& result);

/// `runs` is a list of records: each has `labels`, one for each axis, and `error` or else `totals` and `findings`.
void write_page(std::ostream& out, const std::string& name, const std::vector<std::string>& axes, Json runs);

}  // namespace weft::lab
