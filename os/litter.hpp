#pragma once

#include <csignal>
#include <filesystem>

namespace weft {

/// A file, or a folder if it is empty, that is removed when this goes, or when SIGINT, SIGTERM, SIGHUP or SIGPIPE ends
/// the process. A command that catches one of those is left to end in its own way.
class Litter {
 public:
  explicit Litter(std::filesystem::path path);
  Litter(const Litter&) = delete;
  Litter& operator=(const Litter&) = delete;
  ~Litter();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// While it lives, those signals wait.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

 private:
  sigset_t before_{};
};

}  // namespace weft
