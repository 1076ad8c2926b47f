#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "config/json.hpp"
#include "lab/report/report.hpp"

// The HTML report. Its scripts draw everything from one JSON value.
namespace weft::lab {

/// A run's charts and its topology, for the `detail` of its record.
Json describe_detail(const Lab& lab, const Timeline& timeline, const Result& result);

/// `runs` is a list of records: each has `labels`, one for each axis, and `error` or else `totals` and `findings`. A
/// live run's record has `live` too.
void write_page(std::ostream& out, const std::string& name, const std::vector<std::string>& axes, Json runs);

}  // namespace weft::lab
