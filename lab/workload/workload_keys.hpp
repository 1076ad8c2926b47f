#pragma once

#include "config/keys/table.hpp"
#include "lab/workload/draft.hpp"

// The tables of a workload's entries. Patterns that share a table each allow only some of its keys.
namespace weft::lab {

struct FlowsEntry {
  keys::Deferred size;
  std::optional<Bytes> message;
  std::int64_t flows = 1;
};

/// For `flow`, `incast`, `permutation` and `all-to-all`. Its rows point into Flow and FlowsEntry.
const keys::Table& flows_keys();
const keys::Type<Bytes>& flow_size_type();

/// The keys of flows that keep coming. Both tables below point into it.
struct ArrivalsEntry {
  Time start{};
  Time stop = never;
  keys::Given<Bytes> size;
  keys::Given<Probability> load;
  keys::Deferred senders;
  keys::Given<Duration> every;
};

const keys::Table& poisson_keys();
const keys::Table& recurring_incast_keys();

/// Refuses a `stop` in `entry` that is not after its `start`.
void check_start_and_stop(const Setting& entry, Time start, Time stop);

struct CollectiveEntry {
  keys::Deferred algorithm;
  keys::Deferred groups;
  keys::Given<bool> strided;
  std::uint32_t queue_pairs = 1;
  Bytes slice{std::int64_t{512} * 1024};  // NCCL's step: an eighth of its buffer of 4 MiB
  keys::Deferred root;
};

/// Its rows point into Collective, reduction::Arithmetic and CollectiveEntry.
const keys::Table& collective_keys();

struct LoopEntry {
  static constexpr std::int64_t max_steps = 100'000;

  Time start{};
  std::int64_t steps = 1;
  keys::Given<Duration> compute;
  Probability jitter;
  keys::Deferred stragglers;
  keys::Deferred checkpoint;
  keys::Deferred collectives;
};

/// The keys that make a training loop of a collective. Its rows point into LoopEntry.
const keys::Table& loop_keys();

struct StragglerEntry {
  keys::Deferred host;
  keys::Given<double> factor;
  std::optional<Duration> delay;
};

const keys::Table& straggler_keys();

struct CheckpointEntry {
  keys::Deferred every;
  Bytes size;
  keys::Deferred to;
};

const keys::Table& checkpoint_keys();

struct FlowFileEntry {
  enum class Unit : std::uint8_t { ps, ns, us };

  std::optional<Unit> start_unit;
};

const keys::Table& flow_file_keys();

/// What a lab's `workload` may be.
keys::Shape workload_shape();

}  // namespace weft::lab
