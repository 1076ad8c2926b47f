#pragma once

#include <deque>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "lab/model/topology.hpp"
#include "mgmt/capture/capture.hpp"

namespace weft {

/// A path that is equal for two names of one file, which need not exist. A pipe, which has no such path, keeps its own.
std::filesystem::path real_path(const std::filesystem::path& file);

namespace lab {
class Fabric;
}

/// The files that a lab's --capture arguments name.
class Captures {
 public:
  /// `taken` are the lab's file and the other outputs. Throws InputError.
  Captures(const std::vector<std::string>& arguments, std::vector<std::filesystem::path> taken,
           const lab::Topology& topology, DraftFile::Naming naming = DraftFile::Naming::nameless);

  /// The hidden files that hold the frames until finish().
  std::vector<std::filesystem::path> drafts() const;
  /// What a file that cannot be written does to the run. Either way finish() does not give it its name.
  enum class Failure : std::uint8_t { ends_run, ends_capture };
  void attach(lab::Fabric& fabric, Failure failure = Failure::ends_run);
  /// Throws std::system_error if any could not be written.
  void finish();

 private:
  std::vector<lab::WireId> wires_;
  std::deque<std::optional<CaptureWriter>> writers_;  // each is empty once it has been given up
  std::exception_ptr given_up_;
};

}  // namespace weft
