#include <fmt/core.h>

#include "lab/report/measures.hpp"
#include "lab/report/report.hpp"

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
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", id,
                       csv_text(lab.topology.node_name(lab.flows[id].from.host)),
                       csv_text(lab.topology.node_name(lab.flows[id].to.host)), flow.size.count, cell(flow.start),
                       flow.state == FlowState::done ? cell(flow.end) : "", cell(flow.ideal), to_text(flow.state),
                       flow.delivered.count, cell(flow.goodput()), flow.retransmits, flow.cnps);
  }
}

void write_links(std::ostream& out, const Simulation& simulation, const Result& result) {
  const Topology& topology = simulation.lab().topology;
  out << "link,speed_gbps,flows,frames,wire_bytes,busy_us,pauses,paused_us,ecn_marked,peak_queue_bytes,drops,trims,"
         "credit_wait_us\n";
  for (WireId id = 0; id < topology.wire_count(); ++id) {
    const WireResult& wire = result.wires[id];
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{}\n", csv_text(topology.wire_name(id)),
                       cell(topology.wires()[id].speed), simulation.paths().load_of(id).ever, wire.use.frames,
                       wire.use.bytes.count, cell(wire.use.busy), wire.pauses, cell(wire.paused), wire.marks,
                       wire.peak_queue.count, total_of(wire.drops), wire.trims, cell(wire.starved));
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
    out << fmt::format("{},{},{},{:d},{}\n", cell(sample.time),
                       csv_text(simulation.lab().topology.wire_name(sample.wire)), sample.depth.count, sample.paused,
                       cell(sample.sent));
  }
}

void write_jobs(std::ostream& out, const Simulation& simulation, const Result& result) {
  const Lab& lab = simulation.lab();
  out << "job,name,pattern,flows,delivered_bytes,start_us,finish_us,step_us,collective,algorithm,ranks,bytes,time_us,"
         "algbw_gbytes,busbw_gbytes,lab\n";
  for (JobId id = 0; id < lab.jobs.size(); ++id) {
    const Job& job = lab.jobs[id];
    const JobResult& outcome = result.jobs[id];
    const std::string common =
        fmt::format("{},{},{},{},{},{},{},{}", id, csv_text(job.name), job.pattern, job.end_flow - job.first_flow,
                    outcome.sent.count, cell(outcome.start), outcome.end ? cell(*outcome.end) : "",
                    outcome.steps.empty() ? "" : cell(mean_of(outcome.steps)));
    if (job.collectives.empty()) out << common << ",,,,,,,," << csv_text(lab.name) << '\n';
    for (std::size_t index = 0; index < job.collectives.size(); ++index) {
      const Collective& collective = job.collectives[index];
      const std::optional<Duration> time = outcome.times[index];
      const Bandwidths rates = bandwidths(collective, time.value_or(Duration{}));
      out << fmt::format("{},{},{},{},{},{},{}\n", common, collective.name(), collective.algorithm_name(),
                         collective.ranks(), collective.size.count,
                         time ? fmt::format("{},{:.6f},{:.6f}", cell(*time), rates.algorithm, rates.bus) : ",,",
                         csv_text(lab.name));
    }
  }
}

}  // namespace

std::string csv_text(const std::string& text) {
  const bool reads_as_formula = !text.empty() && std::string_view{"=+-@\t\r"}.find(text[0]) != std::string_view::npos;
  if (!reads_as_formula && text.find_first_of(",;\"\r\n") == std::string::npos) return text;
  std::string cell = reads_as_formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::vector<CsvFile> csv_files() {
  return {{"flows.csv", write_flows},
          {"links.csv", write_links},
          {"rates.csv", write_rates},
          {"queues.csv", write_queues},
          {"jobs.csv", write_jobs}};
}

}  // namespace weft::lab
