// Turns a connection matrix into flows, gates and faults.

#include <cmath>

#include "lab/config/formats/htsim_matrix.hpp"
#include "lab/config/formats/readers.hpp"

namespace weft::lab {
namespace {

class MatrixReader {
 public:
  MatrixReader(const htsim::Matrix& matrix, std::optional<double> start_unit, WorkloadDraft& draft)
      : matrix_{matrix}, start_unit_{start_unit}, draft_{draft}, schedule_{draft.lab.schedule} {}

  void read() {
    for (const auto& [id, trigger] : matrix_.triggers) gates_[id] = schedule_.add_gate(0);
    const std::size_t first_transfer = schedule_.transfers.size();
    for (const htsim::Connection& connection : matrix_.connections) add(connection);
    for (const auto& [id, trigger] : matrix_.triggers) {
      Gate& gate = schedule_.gates[gates_[id]];
      gate.needs = static_cast<std::uint32_t>(trigger.count);
      gate.one_at_a_time = trigger.multishot;
    }
    for (const Transfer& transfer : std::span{schedule_.transfers}.subspan(first_transfer)) {
      note_firing(transfer.sent, draft_.lab.flows[transfer.flow].from.host);
      note_firing(transfer.received, draft_.lab.flows[transfer.flow].to.host);
    }
    const std::vector<std::uint32_t> tiers = draft_.lab.topology.tiers();
    for (const htsim::Failure& failure : matrix_.failures) add(failure, tiers);
  }

 private:
  Time start_of(const htsim::Connection& connection, const Origin& origin) {
    if (!start_unit_ && connection.start > 0) {
      draft_.warn(origin,
                  "start is taken as microseconds; add start_unit: us to the entry, or ps if a generator meant that");
    }
    const Time start{Duration{std::llround(connection.start * start_unit_.value_or(1e3))}};
    if (start > Time{std::chrono::hours{1}})
      origin.fail("this starts after more than an hour; add start_unit: ps to the entry");
    return start;
  }

  GateId gate_of(htsim::TriggerId id) { return id == 0 ? no_id : gates_[id]; }

  void add(const htsim::Connection& connection) {
    const Origin origin = connection.place.origin();
    if (connection.has_priority) draft_.warn(origin, "prio is not used: receivers serve their senders in turn");
    const Time start = start_of(connection, origin);
    const bool is_plain =
        !connection.is_message && (connection.trigger | connection.send_done | connection.receive_done) == 0;
    const NodeId from = draft_.host_numbered(static_cast<std::uint64_t>(connection.from), origin);
    const NodeId to = draft_.host_numbered(static_cast<std::uint64_t>(connection.to), origin);
    const Flow flow = draft_.between(
        from, to,
        {.size = is_plain ? connection.size : Bytes{}, .message = WorkloadDraft::largest_message, .start = start});
    const FlowId id =
        connection.is_message && connection.id != 0 ? shared_flow(connection.id, flow, origin) : new_flow(flow, origin);
    if (is_plain) return;
    draft_.budget.add_transfers(1, origin);
    const GateId when =
        connection.trigger != 0 ? gates_[connection.trigger] : schedule_.add_gate(from, start.time_since_epoch());
    Gate& gate = schedule_.gates[when];
    if (gate.transfers.empty()) gate.host = from;
    schedule_.crosses_hosts |= gate.host != from;
    schedule_.add_transfer(when,
                           {id, connection.size, gate_of(connection.send_done), gate_of(connection.receive_done)});
  }

  FlowId new_flow(const Flow& flow, const Origin& origin) {
    draft_.expect_flows(1, origin);
    return draft_.add(flow, origin);
  }

  FlowId shared_flow(std::int64_t id, const Flow& flow, const Origin& origin) {
    const auto [known, is_new] = shared_.try_emplace(id);
    if (is_new) return known->second = new_flow(flow, origin);
    Flow& first = draft_.lab.flows[known->second];
    if (first.from != flow.from || first.to != flow.to) origin.fail("an earlier message with this id has other ends");
    first.start = std::min(first.start, flow.start);
    return known->second;
  }

  void note_firing(GateId gate, NodeId host) {
    if (gate == no_id || schedule_.gates[gate].transfers.empty()) return;
    schedule_.crosses_hosts |= schedule_.gates[gate].host != host;
  }

  /// Links count among a switch's uplinks, or at the top among those down.
  void add(const htsim::Failure& failure, const std::vector<std::uint32_t>& tiers) {
    const Topology& topology = draft_.lab.topology;
    const NodeId node =
        Setting::argument(failure.place.origin().place, failure.switch_name).parse([&](const auto& name) {
          return topology.node_named(name);
        });
    std::vector<WireId> links = topology.nodes()[node].wires;
    const auto leads_down = [&](WireId wire) { return tiers[topology.wires()[wire].to] < tiers[node]; };
    if (!std::ranges::all_of(links, leads_down)) std::erase_if(links, leads_down);
    if (failure.link >= std::ssize(links)) {
      failure.place.fail(failure.switch_name + " has only " + std::to_string(links.size()) +
                         " such links, counted from 0");
    }
    const WireId wire = links[static_cast<std::size_t>(failure.link)];
    draft_.lab.faults.push_back({.wires = {wire, reverse_of(wire)}, .effect = LinkDown{}});
  }

  const htsim::Matrix& matrix_;
  std::optional<double> start_unit_;
  WorkloadDraft& draft_;
  Schedule& schedule_;
  std::map<htsim::TriggerId, GateId> gates_;
  std::map<std::int64_t, FlowId> shared_;  // the flows that messages share, by the messages' id
};

}  // namespace

void read_htsim_matrix(TextFile& file, std::optional<double> start_unit, WorkloadDraft& draft) {
  draft.budget.add_lines(file.lines(), file.here());
  // Flows are charged as they are made. This only spares reading the rest of a file that cannot fit.
  MemoryBudget trial = draft.budget;
  const htsim::Matrix matrix = htsim::parse_matrix(file, [&](const htsim::Connection& connection) {
    if (!connection.is_message) trial.add_flows(1, draft.lab.transport, connection.place.origin());
  });
  htsim::check_triggers(matrix);
  MatrixReader{matrix, start_unit, draft}.read();
}

}  // namespace weft::lab
