#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <span>

#include "os/descriptor.hpp"
#include "os/temporary_path.hpp"

namespace weft {

/// An output file that takes its name only when it is whole. So a run that fails leaves the last run's file as it was,
/// and of two runs at once the later to end leaves its own. Until then the draft has no name, so nothing is left
/// however the process ends. On a file system that cannot do that, such as NFS, or when descriptors are scarce, the
/// draft is a TemporaryPath with a hidden name.
///
/// A symbolic link is followed, and a pipe or a device is written directly: neither is ever replaced.
/// Every method throws std::system_error, with errno's cause.
class DraftFile {
 public:
  /// A draft that grows for hours is better `hidden`, so that du and ls can show what is filling the disk.
  enum class Naming : std::uint8_t { nameless, hidden };

  /// The umask applies to `mode`.
  explicit DraftFile(const std::filesystem::path& file, Naming naming = Naming::nameless, mode_t mode = 0666);

  /// Where to write.
  const std::filesystem::path& path() const { return draft_; }
  bool is_draft() const { return draft_ != file_; }
  bool has_hidden_name() const { return hidden_.has_value(); }
  void publish() const;
  [[noreturn]] void fail() const;

  /// Publishes files that belong together, so that neither a signal nor another run's set comes between them.
  static void publish_all(std::span<const DraftFile* const> drafts);
  static void publish_all(const std::deque<DraftFile>& drafts);

 private:
  std::filesystem::path folder() const;

  std::filesystem::path file_;
  std::filesystem::path draft_;
  FileDescriptor nameless_;
  std::optional<TemporaryPath> hidden_;
};

}  // namespace weft
