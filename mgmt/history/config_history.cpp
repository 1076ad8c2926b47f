#include "mgmt/history/config_history.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/document.hpp"
#include "config/json.hpp"
#include "os/draft_file.hpp"
#include "os/files.hpp"

namespace weft {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t max_versions = 50;
constexpr std::size_t max_bytes = 16'000'000;
/// A history always keeps the version in effect, and the one to go back to.
constexpr std::size_t min_versions = 2;
constexpr Bytes max_history_size = megabytes(200);
/// The most keys, values and brackets that a stored history may have. A full one has about 10,000.
constexpr std::size_t max_parts = 50'000;
constexpr const char* damaged = "this history of configurations is damaged";

std::optional<std::string> text_or_none(const nlohmann::json& value) {
  return value.is_null() ? std::nullopt : std::optional{value.get<std::string>()};
}

ConfigVersion read_version(const nlohmann::json& entry) {
  ConfigVersion version{entry.at("version").get<std::uint64_t>(), entry.at("time").get<std::string>(),
                        entry.at("how").get<std::string>(), entry.at("confirmed").get<bool>(),
                        entry.at("document").get<std::string>()};
  for (const nlohmann::json& change : entry.at("changes")) {
    version.changes.push_back(
        {change.at("key").get<std::string>(), text_or_none(change.at("from")), text_or_none(change.at("to"))});
  }
  version.change_count = entry.at("change_count").get<std::size_t>();
  return version;
}

void write_to_disk(const DraftFile& file, std::string_view text) {
  const FileDescriptor out{open(file.path().c_str(), O_WRONLY | O_CLOEXEC)};
  if (!out.is_open() || !write_all(out.get(), text) || fsync(out.get()) != 0) file.fail();
}

}  // namespace

void ConfigHistory::add(ConfigVersion version) {
  versions.push_back(std::move(version));
  std::size_t bytes = 0;
  for (const ConfigVersion& kept : versions) bytes += kept.document.size();
  while (versions.size() > max_versions || (versions.size() > min_versions && bytes > max_bytes)) {
    bytes -= versions.front().document.size();
    versions.pop_front();
  }
}

const ConfigVersion& ConfigHistory::last_confirmed() const {
  return *std::find_if(versions.rbegin(), versions.rend(), [](const ConfigVersion& any) { return any.confirmed; });
}

Json describe_differences(std::span<const Difference> differences) {
  Json list = Json::array();
  for (const auto& [key, from, to] : differences)
    list.push_back({{"key", key}, {"from", from ? Json(*from) : Json()}, {"to", to ? Json(*to) : Json()}});
  return list;
}

Json describe_version(const ConfigVersion& version) {
  return {{"version", version.number},
          {"time", version.time},
          {"how", version.how},
          {"confirmed", version.confirmed},
          {"changes", describe_differences(version.changes)},
          {"change_count", version.change_count}};
}

/// The digest is FNV-1a, and stored histories depend on that.
std::string digest_of(std::string_view text) {
  std::uint64_t hash = 0xcbf2'9ce4'8422'2325;
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100'0000'01b3;
  return fmt::format("{:016x}", hash);
}

std::optional<ConfigHistory> HistoryFile::load() const {
  if (std::error_code missing; !fs::exists(path_, missing)) return {};
  const auto refuse = [&](const std::string& cause) {
    return InputError{path_.string() + ": " + cause + "; remove it, or start from the file alone with --fresh"};
  };
  ConfigHistory history;
  try {
    std::size_t events = 0;
    const auto bound = [&](int /*depth*/, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
      if (++events > max_parts) throw refuse(damaged);
      return true;
    };
    const auto stored = nlohmann::json::parse(read_file(path_, max_history_size), bound);
    if (const int found = stored.at("format").get<int>(); found != format)
      throw refuse(fmt::format("this history is of format {}, and this weft reads {}", found, format));
    history.file_digest = stored.at("file_digest").get<std::string>();
    for (const nlohmann::json& entry : stored.at("versions")) history.versions.push_back(read_version(entry));
  } catch (const nlohmann::json::exception&) {
    throw refuse(damaged);
  }
  if (std::ranges::none_of(history.versions, &ConfigVersion::confirmed)) throw refuse("this history has no version");
  return history;
}

void HistoryFile::lock() {
  if (lock_.is_open()) return;
  const std::string name = path_.string() + ".lock";
  FileDescriptor file{checked(open(name.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR), "write " + name)};
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    throw InputError{"another weft that was started alike keeps its history in " + path_.string() +
                     "; start each with a --state of its own"};
  }
  lock_ = std::move(file);
}

void HistoryFile::store(const ConfigHistory& history) {
  std::error_code ignored;
  fs::create_directories(path_.parent_path(), ignored);
  lock();
  Json stored{{"format", format}, {"file_digest", history.file_digest}, {"versions", Json::array()}};
  for (const ConfigVersion& version : history.versions) {
    stored["versions"].emplace_back(describe_version(version))["document"] = version.document;
  }
  const DraftFile draft{path_, DraftFile::Naming::nameless, S_IRUSR | S_IWUSR};
  write_to_disk(draft, json_text(stored, 1) + "\n");
  draft.publish();
  fsync(FileDescriptor{open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}.get());
}

fs::path default_state_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path{value != nullptr ? value : ""};
  };
  if (!variable("WEFT_STATE_DIR").empty()) return variable("WEFT_STATE_DIR");
  if (!variable("XDG_STATE_HOME").empty()) return variable("XDG_STATE_HOME") / "weft";
  return variable("HOME").empty() ? "/var/lib/weft" : variable("HOME") / ".local/state/weft";
}

}  // namespace weft
