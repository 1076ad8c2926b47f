// Names hold only letters, digits and - _ . and start with neither - nor ., so no cell needs quoting.

#include <fmt/core.h>

#include "lab/report.hpp"

namespace weft::lab {
namespace {

std::string cell(Duration span) { return fmt::format("{}.{:03}", span.count() / 1000, span.count() % 1000); }
std::string cell(Time time) { return cell(time.time_since_epoch()); }
std::string cell(Rate rate) { return fmt::format("{:.6f}", static_cast<double>(rate.bits_per_second) / 1e9); }

void write_flows(std::ostream& out, const Simulation& simulation, const Result& result) {
  const Lab& lab = simulation.lab();
  out << "id,from,to,bytes,start_us,finish_us,ideal_us,state,delivered_bytes,goodput_gbps,retransmits,cnps\n";
  for (FlowId id = 0; id < result.flows.size(); ++id) {
    const FlowResult& flow = result.flows[id];
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", id, lab.topology.node_name(lab.flows[id].from),
                       lab.topology.node_name(lab.flows[id].to), flow.size.count, cell(lab.flows[id].start),
                       flow.state == FlowState::done ? cell(flow.end) : "", cell(flow.ideal), to_text(flow.state),
                       flow.delivered.count, cell(flow.goodput()), flow.retransmits, flow.cnps);
  }
}

void write_links(std::ostream& out, const Simulation& simulation, const Result& result) {
  const Topology& topology = simulation.lab().topology;
  out << "link,speed_gbps,flows,frames,wire_bytes,busy_us,pauses,paused_us,ecn_marked,peak_queue_bytes,drops,trims\n";
  for (WireId id = 0; id < topology.wire_count(); ++id) {
    const WireResult& wire = result.wires[id];
    std::uint64_t drops = 0;
    for (const auto& [reason, count] : wire.drops) drops += count;
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", topology.wire_name(id),
                       cell(topology.wires()[id].speed), simulation.paths().load_of(id).ever, wire.use.frames,
                       wire.use.bytes.count, cell(wire.use.busy), wire.pauses, cell(wire.paused), wire.marks,
                       wire.peak_queue.count, drops, wire.trims);
  }
}

void write_rates(std::ostream& out, const Simulation& simulation, const Result& /*result*/) {
  out << "time_us,flow,delivered_bytes,goodput_gbps,allowed_gbps\n";
  for (const Recorder::FlowSample& sample : simulation.recorder().flows()) {
    out << fmt::format("{},{},{},{},{}\n", cell(sample.time), sample.flow, sample.delivered.count, cell(sample.goodput),
                       cell(sample.allowed));
  }
}

void write_queues(std::ostream& out, const Simulation& simulation, const Result& /*result*/) {
  out << "time_us,link,queue_bytes,paused,sent_gbps\n";
  for (const Recorder::QueueSample& sample : simulation.recorder().queues()) {
    out << fmt::format("{},{},{},{:d},{}\n", cell(sample.time), simulation.lab().topology.wire_name(sample.wire),
                       sample.depth.count, sample.paused, cell(sample.sent));
  }
}

}  // namespace

std::vector<CsvFile> csv_files() {
  return {
      {"flows.csv", write_flows}, {"links.csv", write_links}, {"rates.csv", write_rates}, {"queues.csv", write_queues}};
}

}  // namespace weft::lab
