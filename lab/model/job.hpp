#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "lab/model/schedule.hpp"
#include "transport/reduction/segment.hpp"

// What each entry of a workload asks for, kept so that its result can be reported.
namespace weft::lab {

using JobId = std::uint32_t;

struct Collective {
  enum class Kind : std::uint8_t { all_reduce, all_gather, reduce_scatter, broadcast, all_to_all };
  enum class Algorithm : std::uint8_t { ring, tree, halving_doubling, in_network, direct };

  static inline const std::array<std::string, 5> kind_names{"all-reduce", "all-gather", "reduce-scatter", "broadcast",
                                                            "all-to-all"};
  static inline const std::array<std::string, 5> algorithm_names{"ring", "tree", "halving-doubling", "in-network",
                                                                 "direct"};

  Kind kind = Kind::all_reduce;
  Algorithm algorithm = Algorithm::ring;
  Bytes size{};  // the whole vector, as nccl-tests counts it: all-to-all includes the host's own part
  std::vector<std::vector<NodeId>> groups{};  // groups of one size, each in the order of its ranks
  reduction::Arithmetic arithmetic{};
  std::size_t root = 0;  // the rank that a broadcast starts from
  Bytes slice{};
  std::uint32_t queue_pairs = 1;

  std::size_t ranks() const { return groups.front().size(); }
  const std::string& name() const { return kind_names.at(static_cast<std::size_t>(kind)); }
  const std::string& algorithm_name() const { return algorithm_names.at(static_cast<std::size_t>(algorithm)); }
};

/// One group's run of one collective.
struct Round {
  JobId job = 0;
  std::uint32_t collective = 0;
  std::uint32_t group = 0;
  std::vector<GateId> entries{};  // the entry gates of the hosts that send
  std::vector<GateId> exits{};
};

struct Job {
  /// One step of a training job. Each list has a gate for each host.
  struct Step {
    std::vector<GateId> computed;
    std::vector<GateId> ended;
  };

  std::string name;
  std::string pattern;
  FlowId first_flow = 0;
  FlowId end_flow = 0;
  std::vector<Collective> collectives{};
  std::vector<Step> steps{};  // empty for a job whose flows simply start
  Time earliest_end{};        // a lower bound, from the job's computing and its hosts' links
};

/// The switches and links that reduce one group's vectors.
struct ReductionTree {
  std::vector<NicId> members;  // one NIC of each host
  Time start;
  NodeId root = 0;
  std::map<NodeId, WireId> up{};  // the wire towards the root from each other host and switch
  std::uint32_t segment_size = 0;
  std::uint32_t window = 0;
  Origin origin{};
};

}  // namespace weft::lab
