#pragma once

#include <filesystem>

namespace weft {

/// An output file that takes its name only when it is whole, so a run that fails leaves the last one's as it was.
/// A symbolic link is followed, and a pipe or a device is written directly: neither is ever replaced.
class DraftFile {
 public:
  explicit DraftFile(const std::filesystem::path& file);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  /// Where to write.
  const std::filesystem::path& path() const { return draft_; }
  bool is_draft() const { return draft_ != file_; }
  /// These two throw std::system_error, with errno's cause.
  void publish() const;
  [[noreturn]] void fail() const;

 private:
  std::filesystem::path file_;
  std::filesystem::path draft_;
};

}  // namespace weft
