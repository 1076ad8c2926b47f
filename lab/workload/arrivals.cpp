#include <algorithm>
#include <cmath>

#include "lab/config/entries.hpp"
#include "lab/config/formats/size_distribution.hpp"
#include "lab/config/formats/text_file.hpp"
#include "lab/workload/patterns.hpp"
#include "lab/workload/workload_keys.hpp"

namespace weft::lab {
namespace {

/// The period in which new flows may start. Flows that have started run to their ends.
struct Period {
  Time start;
  Time stop;

  double nanoseconds() const { return static_cast<double>(std::max(stop - start, Duration{}).count()); }
};

Period period_of(const Setting& entry, const ArrivalsEntry& given, const Lab& lab) {
  check_start_and_stop(entry, given.start, given.stop);
  const Time stop = std::min(given.stop, lab.end);
  if (stop == never) entry.fail("flows would come for ever; add a stop, or give the lab a duration");
  return {given.start, stop};
}

double bytes_per_nanosecond(const Topology& topology, NodeId host) {
  return static_cast<double>(topology.total_speed_of(host).bits_per_second) /
         static_cast<double>(bit_nanoseconds_per_byte);
}

/// Calls `arrive(Time)` at each moment of a Poisson process.
void for_each_arrival(const Period& period, double mean_gap, Random& random, auto arrive) {
  const auto gap = [&] { return -std::log(1 - random.uniform()) * mean_gap; };
  for (double offset = gap(); offset < period.nanoseconds();) {
    arrive(period.start + Duration{static_cast<std::int64_t>(offset)});
    offset += gap();
  }
}

std::int64_t clamp_flow_count(double count) { return std::llround(std::min(count, 1e15)); }

Flow flow_of(const WorkloadDraft& draft, NodeId from, NodeId to, Bytes size, Time start) {
  return draft.between(from, to, {.size = size, .message = WorkloadDraft::largest_message, .start = start});
}

SizeDistribution read_sizes(const Setting& entry, const keys::Given<Bytes>& size, const WorkloadDraft& draft) {
  if (!size) return SizeDistribution{TextFile{required(entry, "sizes", "websearch.txt"), draft.folder}};
  if (entry.find("sizes") != nullptr) size.fail("the entry has sizes too; remove one of the two");
  return SizeDistribution{*size};
}

void check_not_empty(const Setting& entry, WorkloadDraft& draft) {
  const Job& job = draft.lab.jobs.back();
  if (job.first_flow == job.end_flow)
    draft.warn(entry.origin, "no flow comes at this load between start, and stop or the duration");
}

}  // namespace

void read_poisson(const Setting& entry, WorkloadDraft& draft) {
  const auto given = poisson_keys().read_as<ArrivalsEntry>(entry);
  const std::vector<NodeId> hosts = draft.group_of(entry);
  const double load = given.load->value;
  const SizeDistribution sizes = read_sizes(entry, given.size, draft);
  const Period period = period_of(entry, given, draft.lab);
  const auto mean_gap = [&](NodeId host) {
    return sizes.mean() / (load * bytes_per_nanosecond(draft.lab.topology, host));
  };
  double expected = 0;
  for (const NodeId host : hosts) expected += period.nanoseconds() / mean_gap(host);
  draft.expect_flows(clamp_flow_count(expected), entry.origin);

  std::vector<Flow> flows;
  for (std::size_t sender = 0; sender < hosts.size(); ++sender) {
    for_each_arrival(period, mean_gap(hosts[sender]), draft.job_random, [&](Time time) {
      const NodeId receiver = hosts[(sender + 1 + pick(draft.job_random.next(), hosts.size() - 1)) % hosts.size()];
      flows.push_back(flow_of(draft, hosts[sender], receiver, sizes.at(draft.job_random.uniform()), time));
    });
  }
  std::ranges::stable_sort(flows, {}, &Flow::start);
  for (const Flow& flow : flows) draft.add(flow, entry.origin);
  check_not_empty(entry, draft);
}

/// Each incast draws its receiver and its senders anew.
void read_recurring_incast(const Setting& entry, WorkloadDraft& draft) {
  const auto given = recurring_incast_keys().read_as<ArrivalsEntry>(entry);
  const std::vector<NodeId> receivers = draft.hosts_of(entry.find("to"));
  const std::vector<NodeId> candidates = draft.hosts_of(entry.find("from"));
  const bool overlap = std::ranges::find_first_of(receivers, candidates) != receivers.end();
  const std::int64_t max_senders = std::ssize(candidates) - (overlap ? 1 : 0);
  if (max_senders == 0) entry.fail("this pattern needs at least two hosts");
  const std::int64_t senders = given.senders ? given.senders->integer(1, max_senders) : max_senders;
  const Bytes size = *given.size;

  const auto add_incast = [&](Time time) {
    const NodeId receiver = receivers[pick(draft.job_random.next(), receivers.size())];
    std::vector<NodeId> left = candidates;
    std::erase(left, receiver);
    for (std::int64_t count = 0; count < senders; ++count, left.pop_back()) {
      std::swap(left.back(), left[pick(draft.job_random.next(), left.size())]);
      draft.add(flow_of(draft, left.back(), receiver, size, time), entry.origin);
    }
  };
  const auto expect = [&](double incasts) {
    draft.expect_flows(clamp_flow_count(incasts * static_cast<double>(senders)), entry.origin);
  };
  if (given.load && given.every) given.every.fail("the entry has a load too; remove one of the two");
  if (given.load) {
    const Period period = period_of(entry, given, draft.lab);
    double capacity = 0;
    for (const NodeId host : receivers) capacity += bytes_per_nanosecond(draft.lab.topology, host);
    const double mean_gap = static_cast<double>(senders * size.count) / (given.load->value * capacity);
    expect(period.nanoseconds() / mean_gap);
    for_each_arrival(period, mean_gap, draft.job_random, add_incast);
  } else if (given.every) {
    const Period period = period_of(entry, given, draft.lab);
    const Duration gap = *given.every;
    expect(std::ceil(period.nanoseconds() / static_cast<double>(gap.count())));
    for (Time time = period.start; time < period.stop; time += gap) add_incast(time);
  } else {
    if (const Setting* stop = entry.find("stop"))
      stop->fail("this incast comes once; add load or every, or remove this");
    expect(1);
    add_incast(given.start);
  }
  check_not_empty(entry, draft);
}

}  // namespace weft::lab
