#pragma once

#include <filesystem>

#include "os/signals.hpp"

namespace weft {

/// A file or an empty folder that is removed when this object is destroyed, or when SIGINT, SIGTERM, SIGHUP or SIGPIPE
/// ends the process. A command that catches one of those signals is left to end in its own way.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::filesystem::path path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// The signals at which temporary paths are removed.
sigset_t terminating_signals();

}  // namespace weft
