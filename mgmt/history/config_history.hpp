#pragma once

#include <deque>
#include <filesystem>

#include "config/difference.hpp"
#include "config/json.hpp"
#include "os/descriptor.hpp"

namespace weft {

/// A configuration that has been in effect.
struct ConfigVersion {
  static constexpr std::size_t max_changes_kept = 20;

  std::uint64_t number = 1;
  std::string time;
  std::string how;  // how it came to be in effect
  bool confirmed = true;
  std::string document;  // as written_out() gives it
  std::vector<Difference> changes{};
  std::size_t change_count = 0;
};

/// The versions of a configuration, oldest first. The last is in effect, and at least one is confirmed.
struct ConfigHistory {
  /// Adds a version, and forgets the oldest when there are too many.
  void add(ConfigVersion version);
  const ConfigVersion& last_confirmed() const;

  std::string file_digest;  // of the switch's own file, as it was at the last change
  std::deque<ConfigVersion> versions;
};

Json describe_differences(std::span<const Difference> differences);
/// A version as JSON, without its document, which may hold passwords.
Json describe_version(const ConfigVersion& version);

/// A digest that is the same in every release.
std::string digest_of(std::string_view text);

/// Where a history is kept. docs/operating.md gives the format.
class HistoryFile {
 public:
  static constexpr int format = 1;

  explicit HistoryFile(std::filesystem::path path) : path_{std::move(path)} {}

  const std::filesystem::path& path() const { return path_; }
  /// Reads the history, or gives nothing if there is no file. Throws InputError for one that cannot be read.
  std::optional<ConfigHistory> load() const;
  /// Writes the history. It is on the disk when this returns, and the old one is whole if this throws. From the first
  /// call on, no other process can store there.
  void store(const ConfigHistory& history);

 private:
  void lock();

  std::filesystem::path path_;
  FileDescriptor lock_;
};

/// $WEFT_STATE_DIR, or else `weft` in $XDG_STATE_HOME or ~/.local/state.
std::filesystem::path default_state_folder();

}  // namespace weft
