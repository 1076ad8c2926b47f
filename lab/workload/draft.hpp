#pragma once

#include <filesystem>

#include "base/random.hpp"
#include "lab/config/memory_budget.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// A lab's workload while its entries are being read. Everything here throws InputError.
class WorkloadDraft {
 public:
  static constexpr std::int64_t max_flows = 16'000'000;  // a queue pair's number has 24 bits
  static constexpr Bytes largest_flow = megabytes(1'000'000);
  static constexpr Bytes largest_message{std::int64_t{1} << 30};

  /// The references must outlive this object.
  WorkloadDraft(Lab& written, MemoryBudget& memory, std::filesystem::path folder_of_lab)
      : lab{written}, budget{memory}, folder{std::move(folder_of_lab)}, random{hash_text("workload", lab.seed)} {}

  /// The hosts of a set or a tenant, or all hosts if none is given.
  std::vector<NodeId> hosts_of(const Setting* given) const;
  /// An entry's `hosts`, of which there must be at least two.
  std::vector<NodeId> group_of(const Setting& entry) const;
  /// The host that another tool's file knows by this number.
  NodeId host_numbered(std::uint64_t number, const Origin& origin) const;

  /// Gives a flow its NICs on two hosts. `connection` counts an entry's connections between these hosts, from 0.
  Flow between(NodeId from, NodeId to, Flow flow, std::uint32_t connection = 0) const;

  /// Starts a job, which gets the flows that are added from here on.
  void begin_job(std::string name, std::string pattern);
  /// Checks that this many more flows fit. Call it before adding them.
  void expect_flows(std::int64_t count, const Origin& origin);
  FlowId add(const Flow& flow, const Origin& origin);
  /// Adds a warning, unless one with the same text has been added.
  void warn(const Origin& origin, const std::string& text);

  Lab& lab;
  MemoryBudget& budget;
  const std::filesystem::path folder;
  Random random;         // the generator for permutations
  Random job_random{0};  // each job has its own generator, so that changing one job leaves the others alone

 private:
  void check_reach(const Flow& flow, const Origin& origin);
  void count_uet_connection(NicId nic, const Origin& origin);

  PerNic<std::int64_t> connections_{lab.topology};  // how many connections each UET endpoint has
  std::vector<std::string> warned_;
};

}  // namespace weft::lab
