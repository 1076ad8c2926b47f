#include "lab/sim/control_runs.hpp"

#include <fstream>

#include "lab/sim/simulation.hpp"

namespace weft::lab {
namespace {

/// Work is counted in packet-hops. This many take about a second of CPU.
constexpr std::uint64_t work_for_any_lab = 1'500'000;

/// What a run costs besides moving data frames, as the packet-hops that take as long.
std::uint64_t overhead_of(const Lab& lab, const Result& result) {
  constexpr std::uint64_t per_wire = 100;
  constexpr std::uint64_t per_flow = 20;
  std::uint64_t work = per_wire * lab.topology.wire_count() + per_flow * lab.flows.size() + result.pauses;
  for (const Convergence& convergence : result.convergence) work += static_cast<std::uint64_t>(convergence.bytes.count);
  return work;
}

Bytes peak_resident_memory() {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word;) {
    if (std::int64_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return {kibibytes * 1024};
  }
  return {};
}

}  // namespace

ControlRun budgeted_control_runs(const Lab& lab, const Result& result, Bytes memory,
                                 const std::function<bool()>& carry_on) {
  // The first run is still held, and a control run may fill more buffers than it did.
  const bool fits = !lab.faults.empty() && 3 * peak_resident_memory() < memory;
  return [&, fits, overhead = overhead_of(lab, result), spent = std::uint64_t{}](
             const std::function<std::vector<Fault>()>& faults, bool in_doubt) mutable -> std::optional<Result> {
    const std::uint64_t expected = overhead + result.packet_hops;
    const std::uint64_t budget = work_for_any_lab + (in_doubt ? 2 * expected : 0);
    if (!fits || result.ending == Ending::interrupted || spent + expected > budget || !carry_on()) return {};
    Lab mended = lab;
    mended.faults = faults();
    Simulation simulation{mended};
    // Flows that a fault stopped may have far more to send without it.
    Result control = simulation.run_flows_only(
        [&] { return spent + overhead + simulation.fabric().packet_hops() <= budget && carry_on(); });
    spent += overhead + control.packet_hops;
    if (control.ending == Ending::interrupted) return {};
    return control;
  };
}

}  // namespace weft::lab
