#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "net/text.hpp"

namespace weft {

/// Makes an output folder, and removes again what it made if the run leaves nothing there.
class OutputFolder {
 public:
  /// `flag` is the option that named it. Throws InputError.
  OutputFolder(const std::string& flag, const std::filesystem::path& folder) {
    std::error_code error;
    for (auto part = folder; !part.empty() && !std::filesystem::exists(part, error) && !error;
         part = part.parent_path()) {
      made_.push_back(part);
    }
    std::filesystem::create_directories(folder, error);
    if (error) throw InputError{flag + " " + quote(folder.string()) + ": cannot make this folder: " + error.message()};
  }
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder() {
    std::error_code not_empty;
    for (const std::filesystem::path& part : made_) std::filesystem::remove(part, not_empty);
  }

 private:
  std::vector<std::filesystem::path> made_;
};

}  // namespace weft
