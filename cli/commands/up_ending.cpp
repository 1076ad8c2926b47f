#include "cli/commands/up_ending.hpp"

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands/sim_run.hpp"
#include "cli/render/sim_summary.hpp"
#include "lab/live/describe_run.hpp"

namespace weft {
namespace {

bool try_to_write_report(const UpOptions& options, lab::LiveLab& live) {
  const lab::LiveResult run = lab::explain_live(live, {});
  Json record = lab::describe_for_page(live, run);
  record["description"] = describe_run(run.lab);
  try {
    write_report(options.report, options.file, {}, Json::array({std::move(record)}));
    return true;
  } catch (const std::system_error& error) {
    std::cerr << "weft: " << error.what() << '\n';
    return false;
  }
}

}  // namespace

int conclude_lab(const UpOptions& options, lab::LiveLab& live, int status) {
  bool has_failed = !options.report.empty() && !try_to_write_report(options, live);
  const lab::DeliveredBytes crossed = lab::bytes_crossed(live);
  if (!options.script.empty() || options.require_rdma) {
    std::cerr << "weft: " << lab::describe_crossed(crossed) << '\n';
    if (const auto warning = lab::fallback_warning(crossed)) std::cerr << "weft: warning: " << *warning << '\n';
  }
  if (options.require_rdma && crossed.rdma == Bytes{}) {
    std::cerr << "weft: --require-rdma: no RDMA payload crossed a link; the programs used TCP or shared memory, "
                 "stayed on one host, or sent nothing\n";
    has_failed = true;
  }
  return status == exit_done && has_failed ? exit_failed : status;
}

}  // namespace weft
