#pragma once

#include <optional>
#include <vector>

#include "lab/report/result.hpp"

// Figures that sum a result up. Percentiles are by nearest rank.
namespace weft::lab {

struct CompletionTimes {
  Duration p50{};
  Duration p99{};
  Duration max{};
};

/// The completion times of the flows that are done, shortest first.
std::vector<Duration> sorted_completion_times(const Result& result);
CompletionTimes completion_times(const Result& result);

/// How many times longer flows took than each would have alone.
struct Slowdown {
  std::optional<Bytes> up_to;  // the largest flow size that is counted
  std::size_t flows = 0;       // the flows that are done; the percentiles are of these alone
  std::size_t unfinished = 0;
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
};

struct Slowdowns {
  Slowdown all;
  std::vector<Slowdown> by_size;  // ranges of size that have no flow are left out
};

/// A connection that carries several of a job's messages waits between them, and is left out.
Slowdowns slowdowns(const Lab& lab, const Result& result);

/// A collective's bandwidths in gigabytes a second, as nccl-tests defines them.
struct Bandwidths {
  double algorithm = 0;
  double bus = 0;
};

Bandwidths bandwidths(const Collective& collective, Duration time);

Duration mean_of(const std::vector<Duration>& spans);

}  // namespace weft::lab
