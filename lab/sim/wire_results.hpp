#pragma once

#include <span>

#include "lab/report/explain/pause_ledger.hpp"
#include "lab/report/result.hpp"
#include "mgmt/show/switch_report.hpp"

namespace weft::lab {

/// Fills in a result's wires and their totals, as of its end. There is a report for each switch, in order.
void collect_wires(const Lab& lab, const Fabric& fabric, const PauseLedger& pauses,
                   std::span<const SwitchReport> reports, Result& result);

}  // namespace weft::lab
