#pragma once

#include "config/json.hpp"
#include "mgmt/api/request.hpp"
#include "mgmt/history/config_history.hpp"

namespace weft {

struct ConfigSource {
  Setting document;
  std::filesystem::path folder;  // where its relative paths start
};

/// Decides which configuration a running switch or lab has: at its start, and at each change, confirmation and
/// rollback. A change is stored before it takes effect, and after all else that could fail.
class ConfigManager {
 public:
  struct Options {
    std::filesystem::path file;
    std::vector<std::string> overrides;
    std::filesystem::path state_folder;  // empty for default_state_folder()
    bool fresh = false;                  // the history is not read, and the next change replaces it
  };

  struct Outcome {
    std::vector<std::string> warnings;
    Duration standstill{};  // how long forwarding stood still
  };

  /// The running switch or lab that is being configured.
  class Target {
   public:
    virtual ~Target() = default;
    /// Returns the warnings that a configuration would earn, and changes nothing. Throws InputError.
    virtual std::vector<std::string> check(const ConfigSource& source) = 0;
    /// Puts a configuration in effect. It calls `store` last before it changes anything. If anything throws, all is as
    /// it was.
    virtual Outcome apply(const ConfigSource& source, const std::function<void()>& store) = 0;
    /// Adds a line to the event log and to the process's log.
    virtual void log_event(const std::string& text) = 0;
  };

  /// Reads the file and any history, and logs which is in effect. It writes nothing. Throws InputError.
  explicit ConfigManager(Options options);

  const ConfigSource& running() const { return running_; }
  /// How many changes have taken effect since the process started.
  std::uint64_t changes_applied() const { return changes_applied_; }
  /// Call this once the target runs with running(). The target must outlive every later call.
  void start(Target& target);

  static bool serves(const api::Request& request) { return request.route.starts_with("config/"); }
  /// Responds to a request that serves() accepts. Throws what the target or the disk throws.
  api::Response respond(const api::Request& request);
  /// Applies the file as it is now, and logs the outcome.
  void reload();
  /// Takes back a change that was not confirmed in time. Call it often.
  void advance();

 private:
  enum class Storing : std::uint8_t { required, if_possible };

  ConfigSource source_in(const std::string& text, const std::filesystem::path& file) const;
  ConfigSource own_file() const;
  bool own_file_says(const ConfigSource& source) const;
  ConfigSource source_of(const ConfigVersion& version) const;
  ConfigSource requested_source(const Json& body) const;
  const ConfigVersion& version_named(const Json& number) const;
  const ConfigVersion& last_that_differs() const;
  void resume(ConfigHistory stored);
  ConfigHistory history_with(const ConfigSource& next, const std::string& how,
                             std::span<const Difference> changes) const;
  void store(const ConfigHistory& history, Storing storing);

  Json diff(const Json& body);
  Json apply(const Json& body);
  Json confirm();
  Json roll_back(const Json& body);
  Json change(ConfigSource next, const std::string& how, std::optional<Duration> trial = {},
              Storing storing = Storing::required);
  void refuse_if_on_trial() const;
  Json status() const;

  Options options_;
  ConfigSource running_;
  ConfigHistory history_;
  std::optional<HistoryFile> file_;  // none when the switch's file is a pipe, and so has no lasting name
  bool has_unstored_start_ = false;
  Time roll_back_at_ = never;
  std::string last_failure_;
  Target* target_ = nullptr;
  std::uint64_t changes_applied_ = 0;
};

}  // namespace weft
