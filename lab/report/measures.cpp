#include "lab/report/measures.hpp"

#include <numeric>

namespace weft::lab {
namespace {

template <typename Value>
Value at_per_mille(const std::vector<Value>& sorted, std::size_t rank) {
  return sorted.empty() ? Value{} : sorted[(sorted.size() * rank + 999) / 1000 - 1];
}

Slowdown slowdown_between(const Lab& lab, const Result& result, Bytes above, std::optional<Bytes> up_to) {
  Slowdown found{up_to};
  std::vector<double> factors;
  for (FlowId id = 0; id < result.flows.size(); ++id) {
    const FlowResult& flow = result.flows[id];
    if (lab.flows[id].transfers > 1 || flow.size <= above || flow.size > up_to.value_or(flow.size)) continue;
    if (flow.state == FlowState::done) {
      factors.push_back(flow.slowdown());
    } else {
      ++found.unfinished;
    }
  }
  std::ranges::sort(factors);
  found.flows = factors.size();
  found.p50 = at_per_mille(factors, 500);
  found.p99 = at_per_mille(factors, 990);
  found.p999 = at_per_mille(factors, 999);
  return found;
}

}  // namespace

std::vector<Duration> sorted_completion_times(const Result& result) {
  std::vector<Duration> times;
  for (const FlowResult& flow : result.flows) {
    if (flow.state == FlowState::done) times.push_back(flow.end - flow.start);
  }
  std::ranges::sort(times);
  return times;
}

CompletionTimes completion_times(const Result& result) {
  const std::vector<Duration> times = sorted_completion_times(result);
  return {at_per_mille(times, 500), at_per_mille(times, 990), at_per_mille(times, 1000)};
}

Slowdowns slowdowns(const Lab& lab, const Result& result) {
  Bytes above{-1};
  Slowdowns found{slowdown_between(lab, result, above, {}), {}};
  for (const std::optional<Bytes> up_to :
       {std::optional{kilobytes(10)}, {kilobytes(100)}, {megabytes(1)}, {megabytes(10)}, {}}) {
    const Slowdown bucket = slowdown_between(lab, result, above, up_to);
    if (bucket.flows + bucket.unfinished > 0) found.by_size.push_back(bucket);
    above = up_to.value_or(above);
  }
  return found;
}

Bandwidths bandwidths(const Collective& collective, Duration time) {
  using enum Collective::Kind;
  const auto ranks = static_cast<double>(collective.ranks());
  const double algorithm =
      static_cast<double>(collective.size.count) / static_cast<double>(std::max<std::int64_t>(time.count(), 1));
  const double others = (ranks - 1) / ranks;
  return {algorithm, algorithm * (collective.kind == all_reduce  ? 2 * others
                                  : collective.kind == broadcast ? 1
                                                                 : others)};
}

Duration mean_of(const std::vector<Duration>& spans) {
  return std::accumulate(spans.begin(), spans.end(), Duration{}) / std::max<std::int64_t>(std::ssize(spans), 1);
}

}  // namespace weft::lab
