#pragma once

#include "lab/config/formats/text_file.hpp"
#include "lab/workload/draft.hpp"

// The input files of htsim and of HPCC's simulator. Everything here throws InputError.
namespace weft::lab {

// These two fill in the lab's topology, and add to its faults and warnings.
void read_htsim_topology(TextFile& file, Lab& lab);
void read_hpcc_topology(TextFile& file, Lab& lab);

/// Reads a `.cm` file. `start_unit` is in nanoseconds.
void read_htsim_matrix(TextFile& file, std::optional<double> start_unit, WorkloadDraft& draft);
void read_hpcc_flows(TextFile& file, WorkloadDraft& draft);

}  // namespace weft::lab
