#include "lab/config/read_workload.hpp"

#include "lab/config/entries.hpp"
#include "lab/config/formats/readers.hpp"
#include "lab/workload/patterns.hpp"
#include "lab/workload/reduction_trees.hpp"
#include "lab/workload/workload_keys.hpp"

namespace weft::lab {
namespace {

struct Pattern {
  std::string name;
  void (*read)(const Setting&, WorkloadDraft&);
};

const Pattern& read_pattern(const Setting& entry) {
  static const std::vector<Pattern> patterns{{"flow", read_flows},
                                             {"incast", read_incast},
                                             {"permutation", read_permutation},
                                             {"all-to-all", read_all_to_all},
                                             {"poisson", read_poisson},
                                             {"all-reduce", read_training},
                                             {"all-gather", read_training},
                                             {"reduce-scatter", read_training},
                                             {"broadcast", read_training},
                                             {"training", read_training}};
  std::vector<std::string> names(patterns.size());
  std::ranges::transform(patterns, names.begin(), &Pattern::name);
  return patterns[required(entry, "pattern", "incast").choice_among(names)];
}

void read_flow_file(const Setting& entry, WorkloadDraft& draft) {
  TextFile file{*entry.find("file"), draft.folder};
  if (file.starts_with_a_number()) {
    entry.allow_keys_among(flow_file_keys().names_except({"start_unit"}));
    return read_hpcc_flows(file, draft);
  }
  std::optional<double> nanoseconds;
  if (const auto unit = flow_file_keys().read_as<FlowFileEntry>(entry).start_unit) {
    nanoseconds = std::array{1e-3, 1.0, 1e3}.at(static_cast<std::size_t>(*unit));
  }
  read_htsim_matrix(file, nanoseconds, draft);
}

}  // namespace

void read_workload(const Setting& workload, const std::filesystem::path& folder, Lab& lab, MemoryBudget& budget) {
  static const Pattern from_file{"file", read_flow_file};
  WorkloadDraft draft{lab, budget, folder};
  for (const Setting& entry : keys::one_or_many(workload)) {
    const Pattern& pattern = entry.find("file") != nullptr ? from_file : read_pattern(entry);
    const Setting* name = entry.find("name");
    draft.begin_job(name != nullptr ? label_type().read(*name) : pattern.name, pattern.name);
    pattern.read(entry, draft);
  }
  grow_trees(lab);  // now that all files have given their failures
  for (const Transfer& transfer : lab.schedule.transfers) {
    *lab.flows[transfer.flow].size += transfer.size;
    ++lab.flows[transfer.flow].transfers;
  }
}

}  // namespace weft::lab
