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

  /// The references must outlive it.
  WorkloadDraft(Lab& written, MemoryBudget& memory, std::filesystem::path folder_of_lab)
      : lab{written}, budget{memory}, folder{std::move(folder_of_lab)}, random{hash_text("workload", lab.seed)} {}

  /// A set of hosts or a tenant, or with none given, all.
  std::vector<NodeId> hosts_of(const Setting* given) const;
  /// An entry's `hosts`: at least two.
  std::vector<NodeId> group_of(const Setting& entry) const;
  /// The host that another tool's file knows by this number.
  NodeId host_numbered(std::uint64_t number, const Origin& origin) const;

  /// Gives a flow its NICs on two hosts. `connection` counts an entry's connections between these hosts, from 0.
  Flow between(NodeId from, NodeId to, Flow flow, std::uint32_t connection = 0) const;

  /// The flows from here on are this job's.
  void begin_job(std::string name, std::string pattern);
  /// Call it before adding them.
  void expect_flows(std::int64_t count, const Origin& origin);
  FlowId add(const Flow& flow, const Origin& origin);
  /// Only the first of each `text` is kept.
  void warn(const Origin& origin, const std::string& text);

  Lab& lab;
  MemoryBudget& budget;
  const std::filesystem::path folder;
  Random random;         // for permutations
  Random job_random{0};  // each job has its own, so that changing one leaves the others as they were

 private:
  void check_reach(const Flow& flow, const Origin& origin);
  void count_uet_connection(NicId nic, const Origin& origin);

  PerNic<std::int64_t> connections_{lab.topology};  // how many each UET endpoint has
  std::vector<std::string> warned_;
};

}  // namespace weft::lab
