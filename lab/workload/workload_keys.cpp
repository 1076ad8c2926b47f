#include "lab/workload/workload_keys.hpp"

#include "lab/config/entries.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

keys::Key pattern_row(std::vector<std::string> patterns, std::string help) {
  const std::string example = patterns.front();
  return keys::read_elsewhere("pattern", keys::Shape::choice(std::move(patterns)), std::move(help))
      .required_like(example);
}

keys::Key job_name_row() {
  return keys::read_elsewhere("name", label_type().shape(), "What results call the job").by_default("the pattern");
}

keys::Key hosts_row(std::string name, std::string help, std::string default_words = "all") {
  return keys::read_elsewhere(std::move(name), host_set_shape(), std::move(help)).by_default(std::move(default_words));
}

keys::Type<Bytes> payload_type() { return keys::size(Bytes{1}, WorkloadDraft::largest_flow); }

keys::Type<Probability> load_type() {
  return keys::checked(keys::probability(), [](const Setting& load, Probability share) {
    if (share.value == 0) load.fail("a load of 0 makes no flows; write it like 30%");
  });
}

keys::Type<roce::Operation> operation_type() {
  static constexpr std::array operations{roce::Operation::write, roce::Operation::send, roce::Operation::read};
  const auto place = keys::choice<std::size_t>({"write", "send", "read"});
  return {place.shape(), [place](const Setting& setting) { return operations.at(place.read(setting)); },
          [place](roce::Operation operation) {
            return place.show(std::ranges::find(operations, operation) - operations.begin());
          }};
}

keys::Rows arrival_period_rows() {
  return {keys::key("start", &ArrivalsEntry::start, time_type(), "When flows begin to come"),
          keys::key("stop", &ArrivalsEntry::stop, time_type(),
                    "When flows stop coming. Those that have started run to their ends")
              .by_default("the lab's `duration`")};
}

/// A collective and a loop in one map, as the schema and the manual describe it. The reader takes the two tables apart.
const keys::Table& training_keys() {
  static const keys::Table table = [] {
    std::vector<std::string> patterns{Collective::kind_names.begin(), Collective::kind_names.end()};
    patterns.emplace_back("training");
    keys::Key size = collective_keys().row("size").by_default("required, unless there are `collectives`");
    size.if_missing.clear();
    const keys::Rows first{
        pattern_row(patterns, "The collective. `training` is an all-reduce, unless there are `collectives`"), size};
    return keys::Table{"A collective or a training job",
                       keys::join({first, collective_keys().rows_except({"pattern", "size"}), loop_keys().rows()})};
  }();
  return table;
}

}  // namespace

const keys::Type<Bytes>& flow_size_type() {
  static const auto type = keys::size(Bytes{}, WorkloadDraft::largest_flow);
  return type;
}

const keys::Table& flows_keys() {
  using namespace keys;
  static const Table table{
      "Flows that start together",
      {
          pattern_row({"flow", "incast", "permutation", "all-to-all"}, "Which hosts send to which"),
          job_name_row(),
          hosts_row("from", "For `flow` and `incast`: the senders", "required for `flow`; all others for `incast`"),
          hosts_row("to", "For `flow` and `incast`: the receivers", "required"),
          hosts_row("hosts", "For `permutation` and `all-to-all`: the hosts that take part"),
          key("size", &FlowsEntry::size, Shape::either({flow_size_type().shape(), Shape::choice({"unlimited"})}),
              "The payload of each flow. `unlimited` needs a `stop`, or a `duration` of the lab")
              .required_like("2MB"),
          key("start", &Flow::start, time_type(), "When the flows start"),
          key("stop", &Flow::stop, time_type(),
              "No message is posted after this time. Those already posted finish: one, up to 17 reads, or under RCCC "
              "two windows' worth")
              .by_default("never"),
          key("flows", &FlowsEntry::flows, Integer{1, WorkloadDraft::max_flows},
              "The flows between each pair of hosts"),
          key("rate", &Flow::rate, rate(mbps(1), gbps(10'000)), "A limit on each flow's rate, in bits on the wire")
              .by_default("no limit"),
          key("op", &Flow::operation, operation_type(),
              "The RDMA operation. With `read`, `to` asks `from` for the data"),
          key("message", &FlowsEntry::message, size(Bytes{1}, WorkloadDraft::largest_message),
              "The largest size of one work request")
              .by_default("1GiB, or 64KiB with a `stop`"),
      }};
  return table;
}

const keys::Table& poisson_keys() {
  using namespace keys;
  static const Table table{
      "Poisson arrivals",
      join({{
                pattern_row({"poisson"}, "Each host starts flows at random times, to random others"),
                job_name_row(),
                hosts_row("hosts", "The hosts that take part"),
                key("load", &ArrivalsEntry::load, load_type(),
                    "The payload that a host offers, as a share of its link's speed")
                    .required_like("30%"),
                key("size", &ArrivalsEntry::size, payload_type(), "The payload of every flow")
                    .by_default("required, unless there are `sizes`"),
                read_elsewhere("sizes", Shape::scalar("path"), "A file with a distribution of flow sizes"),
            },
            arrival_period_rows()})};
  return table;
}

const keys::Table& recurring_incast_keys() {
  using namespace keys;
  static const Table table{
      "Random or recurring incasts",
      join(
          {{
               pattern_row({"incast"}, "An incast with `senders`, `every` or `load`"),
               job_name_row(),
               hosts_row("from", "The hosts from which each incast draws its senders"),
               hosts_row("to", "The hosts from which each incast draws its one receiver"),
               key("size", &ArrivalsEntry::size, payload_type(), "The payload from each sender").required_like("500KB"),
               key("senders", &ArrivalsEntry::senders, Shape::integer(1, Topology::max_hosts),
                   "The senders in each incast")
                   .by_default("all that it can draw"),
               key("every", &ArrivalsEntry::every, duration(1ns, 1h), "A fixed time between incasts")
                   .by_default("one incast"),
               key("load", &ArrivalsEntry::load, load_type(),
                   "In place of `every`: random times, at which the payload is this share of all the links of `to`"),
           },
           arrival_period_rows()})};
  return table;
}

void check_start_and_stop(const Setting& entry, Time start, Time stop) {
  if (stop <= start) entry.find("stop")->fail("the flow would stop before it starts; make stop later than start");
}

const keys::Table& collective_keys() {
  using namespace keys;
  const auto& algorithms = Collective::algorithm_names;
  static const Table table{
      "One of a job's collectives",
      {
          pattern_row({Collective::kind_names.begin(), Collective::kind_names.end()}, "The collective"),
          key("size", &Collective::size, payload_type(),
              "The whole vector, a multiple of 4 bytes. For `all-to-all`, what each host sends to each other host")
              .required_like("64MB"),
          hosts_row("hosts", "The ranks, in order", "all, or the job's"),
          key("algorithm", &CollectiveEntry::algorithm, Shape::choice({algorithms.begin(), algorithms.end() - 1}),
              "`all-reduce` has all four, `broadcast` the first two, and `all-to-all` none. The others have only "
              "`ring`")
              .by_default("`ring`"),
          key("groups", &CollectiveEntry::groups,
              Shape::either({Shape::integer(1, WorkloadDraft::max_flows), Shape::list(host_set_shape())}),
              "A number that divides the hosts, or sets of hosts of one size. Each group runs the collective by itself")
              .by_default("1"),
          key("layout", &CollectiveEntry::strided, choice<bool>({"block", "strided"}),
              "With a number of `groups`: whether neighbours go together, or hosts are dealt out in turn")
              .by_default("`block`"),
          key("queue_pairs", &CollectiveEntry::queue_pairs, Integer{1, 128},
              "The queue pairs to each peer, over which each message is split evenly. `in-network` ignores it"),
          key("slice", &CollectiveEntry::slice, size(Bytes{256}, WorkloadDraft::largest_flow),
              "Rings and trees pass data on in pieces of at most this size, so that their hops overlap"),
          key("op", &reduction::Arithmetic::op, choice<reduction::Operator>({"sum", "min", "max"}),
              "For `all-reduce` and `reduce-scatter`: how numbers are combined"),
          key("type", &reduction::Arithmetic::element, choice<reduction::Element>({"float32", "int32"}),
              "For `all-reduce` and `reduce-scatter`: the type of the numbers"),
          key("root", &CollectiveEntry::root, Shape::scalar("rank or host"),
              "For `broadcast`: the sender. With several groups, give its rank")
              .by_default("0"),
      }};
  return table;
}

const keys::Table& loop_keys() {
  using namespace keys;
  static const Table table{
      "A training loop",
      {
          job_name_row(),
          key("start", &LoopEntry::start, time_type(), "When the first step starts"),
          key("steps", &LoopEntry::steps, Integer{1, LoopEntry::max_steps}, "How many times the loop runs"),
          key("compute", &LoopEntry::compute, duration(0ns, 10s), "How long each host computes in each step")
              .by_default("`0s`"),
          key("jitter", &LoopEntry::jitter, probability(),
              "Each host computes for up to this share longer, drawn anew in each step"),
          key("straggler", &LoopEntry::stragglers, Shape::list(Shape::map(straggler_keys())),
              "Hosts that compute for longer"),
          key("checkpoint", &LoopEntry::checkpoint, Shape::map(checkpoint_keys()),
              "Writes to storage hosts between steps. The next step does not wait for them"),
          key("collectives", &LoopEntry::collectives, Shape::list(Shape::map(collective_keys())),
              "For `training`: the collectives of each step, in place of the entry's own"),
      }};
  return table;
}

const keys::Table& straggler_keys() {
  using namespace keys;
  static const Table table{
      "A straggler",
      {
          key("host", &StragglerEntry::host, host_set_shape(), "The slow hosts").required_like("h3"),
          key("factor", &StragglerEntry::factor, ratio_type(), "Multiplies their `compute`"),
          key("delay", &StragglerEntry::delay, duration(0ns, 10s), "Adds to their `compute`, after `factor`"),
      }};
  return table;
}

const keys::Table& checkpoint_keys() {
  using namespace keys;
  static const Table table{
      "A checkpoint",
      {
          key("every", &CheckpointEntry::every, Shape::integer(1, LoopEntry::max_steps),
              "The steps between two checkpoints, at most the job's `steps`")
              .by_default("1"),
          key("size", &CheckpointEntry::size, payload_type(), "What each host writes").required_like("100MB"),
          key("to", &CheckpointEntry::to, host_set_shape(),
              "The storage hosts. Each host writes to one other than itself")
              .required_like("h60-h63"),
      }};
  return table;
}

const keys::Table& flow_file_keys() {
  using namespace keys;
  static const Table table{
      "Flows from a file",
      {
          read_elsewhere("file", Shape::scalar("path"), "HPCC's flow file, or htsim's connection matrix")
              .required_like("flows.txt"),
          job_name_row().by_default("`file`"),
          key("start_unit", &FlowFileEntry::start_unit, choice<FlowFileEntry::Unit>({"ps", "ns", "us"}),
              "For htsim's matrix: the unit of its start times"),
      }};
  return table;
}

keys::Shape workload_shape() {
  using keys::Shape;
  return Shape::list(
      Shape::either({Shape::map(flows_keys()), Shape::map(poisson_keys()), Shape::map(recurring_incast_keys()),
                     Shape::map(training_keys()), Shape::map(flow_file_keys())}));
}

}  // namespace weft::lab
