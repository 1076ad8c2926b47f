#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "os/temporary_path.hpp"

namespace weft {

/// Makes an output folder, and removes again what it made if the run leaves nothing there.
class OutputFolder {
 public:
  /// `flag` is the option that named it. Throws InputError.
  OutputFolder(const std::string& flag, const std::filesystem::path& folder) {
    std::error_code error;
    std::vector<std::filesystem::path> missing;
    const auto is_missing = [&](const auto& part) {
      return symlink_status(part, error).type() == std::filesystem::file_type::not_found;
    };
    for (auto part = folder; !part.empty() && is_missing(part); part = part.parent_path())
      missing.insert(missing.begin(), part);
    for (const std::filesystem::path& part : missing) made_.emplace_back(part);
    std::filesystem::create_directories(folder, error);
    if (error) throw InputError{flag + " " + quote(folder.string()) + ": cannot make this folder: " + error.message()};
  }
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder() {
    while (!made_.empty()) made_.pop_back();
  }

 private:
  std::list<TemporaryPath> made_;  // the outermost first
};

}  // namespace weft
