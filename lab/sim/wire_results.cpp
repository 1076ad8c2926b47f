#include "lab/sim/wire_results.hpp"

#include "lab/sim/fabric.hpp"

namespace weft::lab {

void collect_wires(const Lab& lab, const Fabric& fabric, const PauseLedger& pauses,
                   std::span<const SwitchReport> reports, Result& result) {
  const Topology& topology = lab.topology;
  for (const SwitchReport& report : reports) {
    add_drops(result.drops, report.local_drops);
    const Bytes peak = std::max(result.edge.peak_buffer_use, report.transport.peak_buffer_use);
    (result.edge += report.transport).peak_buffer_use = peak;
    result.marks += report.transport.ecn_marked;
  }
  for (WireId id = 0; id < topology.wire_count(); ++id) {
    const Wire& ends = topology.wires()[id];
    const PauseLedger::WireTotals paused = pauses.totals_of(id, result.end);
    WireResult& wire = result.wires.emplace_back(WireResult{fabric.links().use_of(id),
                                                            paused.pauses,
                                                            paused.paused,
                                                            fabric.nodes().time_starved(id, result.end),
                                                            0,
                                                            0,
                                                            0,
                                                            {},
                                                            {},
                                                            fabric.links().drops_on(id)});
    if (topology.is_host(ends.from)) {
      add_drops(wire.drops, fabric.nodes().nic_port(topology.nic_on(id)).drops());
    } else {
      const PortCounters& port = reports[ends.from - topology.host_count()].ports[ends.port].counters;
      add_drops(wire.drops, port.drops);
      wire.priorities = port.priorities;
      for (const PriorityCounters& queue : port.priorities) {
        wire.marks += queue.ecn_marked;
        wire.trims += queue.trims;
        wire.watchdog_trips += queue.watchdog_trips;
        wire.peak_queue = std::max(wire.peak_queue, queue.peak_queue);
        result.cnps += queue.cnps_sent;
      }
    }
    result.pauses += wire.pauses;
    result.starved += wire.starved;
    result.pauses_between_switches += topology.joins_switches(id) ? wire.pauses : 0;
    result.marks += wire.marks;
    result.trims += wire.trims;
    add_drops(result.drops, wire.drops);
  }
}

}  // namespace weft::lab
