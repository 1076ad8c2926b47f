#pragma once

#include "config/keys/table.hpp"
#include "lab/config/memory_budget.hpp"
#include "lab/model/lab.hpp"

// What SHARP's aggregation manager does: it lays trees over the switches, and shares out their memory.
namespace weft::lab {

/// Makes each of the lab's trees the shallowest one over the links that are up at its start, on the switches that
/// earlier trees use least. Throws InputError.
void grow_trees(Lab& lab);

/// Gives each tree the window that its fullest switch can afford. Throws InputError.
void share_aggregation_memory(const Setting& document, Lab& lab, MemoryBudget& budget);

/// The wires from a member's host up to the tree's root.
std::vector<WireId> path_to_root(const Topology& topology, const ReductionTree& tree, NicId member);

/// The addresses of a tree's frames on one wire.
roce::Path path_on(const Lab& lab, const ReductionTree& tree, WireId wire);

/// What one switch does in all of the lab's trees.
std::vector<AggregationTree> trees_at(const Lab& lab, NodeId node);

/// The keys of a switch's `aggregation`.
const keys::Table& aggregation_keys();

}  // namespace weft::lab
