#pragma once

#include <deque>
#include <string>
#include <vector>

#include "lab/topology.hpp"
#include "node/capture.hpp"

namespace weft {

namespace lab {
class Fabric;
}

/// The files that a lab's --capture arguments name.
class Captures {
 public:
  /// Throws InputError.
  Captures(const std::vector<std::string>& arguments, const std::filesystem::path& lab_file,
           const lab::Topology& topology);

  /// The files that hold the frames until finish().
  std::vector<std::filesystem::path> drafts() const;
  void attach(lab::Fabric& fabric);
  void finish();

 private:
  std::vector<lab::WireId> wires_;
  std::deque<CaptureWriter> writers_;
};

}  // namespace weft
