#pragma once

#include <filesystem>

#include "config/keys/table.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// The keys of a lab file's top level. Each of the other tables is beside the code that reads it.
const keys::Table& lab_keys();

/// What decides whether a lab can run, besides its file.
struct Allowance {
  Bytes memory;
  bool whole_frames = false;  // payloads are real, for a capture or a check
  bool needs_workload = true;
  std::filesystem::path folder{};  // where the file's relative paths start
};

/// Takes a document whose `vary` has been settled. Throws InputError.
Lab read_lab(const Setting& document, const Allowance& allowance);
/// Reads a lab with a topology from `make_topology`, which is given the document's `topology` and its folder.
using TopologyMaker = std::function<void(const Setting&, const std::filesystem::path&, Lab&)>;
Lab read_lab(const Setting& document, const Allowance& allowance, const TopologyMaker& make_topology);

/// Whether a document is a lab's file, not a switch's.
bool is_lab(const Setting& document);

}  // namespace weft::lab
