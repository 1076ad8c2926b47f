#include "mgmt/history/config_manager.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "config/document.hpp"
#include "config/json.hpp"
#include "mgmt/show/topics.hpp"
#include "os/clock.hpp"
#include "os/descriptor.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

fs::path in_full(const fs::path& file) { return fs::absolute(file).lexically_normal(); }

bool is_lasting(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored);
}

/// A history belongs to a file's path and its --set arguments, since several switches may be run from one file.
fs::path history_path(const ConfigManager::Options& options) {
  std::string identity = in_full(options.file);
  for (const std::string& assignment : options.overrides) identity += '\n' + assignment;
  return in_full(options.state_folder.empty() ? default_state_folder() : options.state_folder) /
         (options.file.stem().string().substr(0, 64) + "." + digest_of(identity) + ".json");
}

std::optional<std::string> digest_now(const fs::path& file) {
  try {
    return is_lasting(file) ? std::optional{digest_of(read_file(file, largest_document))} : std::nullopt;
  } catch (const InputError&) {
    return {};
  }
}

std::string time_now() { return calendar_text(calendar_now()); }

}  // namespace

ConfigManager::ConfigManager(Options options) : options_{std::move(options)} {
  const std::string text = read_file(options_.file, largest_document);
  running_ = source_in(text, options_.file);
  history_.file_digest = digest_of(text);
  if (is_lasting(options_.file)) file_.emplace(history_path(options_));
  std::optional<ConfigHistory> stored = file_ && !options_.fresh ? file_->load() : std::nullopt;
  if (stored) {
    resume(std::move(*stored));
    return;
  }
  history_.add({1, time_now(), "the file", true, {}});
  has_unstored_start_ = options_.fresh && file_ && is_lasting(file_->path());
}

void ConfigManager::resume(ConfigHistory stored) {
  const bool is_edited = stored.file_digest != history_.file_digest;
  history_.versions = std::move(stored.versions);
  const ConfigVersion last = history_.versions.back();
  const std::uint64_t confirmed = history_.last_confirmed().number;
  if (!last.confirmed) log_warning("version {} was never confirmed", last.number);
  if (is_edited) {
    log_info("{} was edited after version {}, so the file is in effect", options_.file.string(), confirmed);
  } else if (ConfigSource kept = source_of(history_.last_confirmed());
             differences(running_.document, kept.document).empty()) {
    log_info("version {} is in effect, which is what {} says", confirmed, options_.file.string());
  } else {
    log_info("version {} is in effect, and not {}, which has not been edited since; --fresh starts from the file",
             confirmed, options_.file.string());
    running_ = std::move(kept);
  }
  has_unstored_start_ = is_edited || !last.confirmed;
  if (!has_unstored_start_) return;
  history_ = history_with(running_, is_edited ? "the edited file" : fmt::format("back to {}, at a restart", confirmed),
                          differences(source_of(last).document, running_.document));
}

void ConfigManager::start(Target& target) {
  target_ = &target;
  if (!has_unstored_start_) return;
  if (history_.versions.back().document.empty()) history_.versions.back().document = written_out(running_.document);
  store(history_, Storing::if_possible);
}

/// The --set arguments that weft was started with apply to its own file, and to no other. Relative paths always start
/// beside that file, or a copy of it that was edited elsewhere would move every socket.
ConfigSource ConfigManager::source_in(const std::string& text, const fs::path& file) const {
  ConfigSource source{parse_document(text, file.string()), in_full(options_.file).parent_path()};
  if (in_full(file) != in_full(options_.file)) return source;
  apply_overrides(source.document, options_.overrides);
  return source;
}

ConfigSource ConfigManager::own_file() const {
  if (!is_lasting(options_.file))
    throw InputError{options_.file.string() + " is gone, or is no file that can be read again; name one"};
  return source_in(read_file(options_.file, largest_document), options_.file);
}

bool ConfigManager::own_file_says(const ConfigSource& source) const {
  try {
    return differences(own_file().document, source.document).empty();
  } catch (const InputError&) {
    return false;
  }
}

/// The first version is written out only when there is a second, so that a start costs nothing.
ConfigSource ConfigManager::source_of(const ConfigVersion& version) const {
  if (version.document.empty() && history_.versions.size() == 1) return running_;
  return {parse_document(version.document, fmt::format("version {}", version.number)), running_.folder};
}

const ConfigVersion& ConfigManager::version_named(const Json& number) const {
  const auto& versions = history_.versions;
  const auto found = std::ranges::find(versions, number.get<double>(), &ConfigVersion::number);
  if (found != versions.end()) return *found;
  throw InputError{fmt::format("there is no version {}; the history has {} to {}", json_text(number),
                               versions.front().number, versions.back().number)};
}

ConfigSource ConfigManager::requested_source(const Json& body) const {
  const auto sets = body.value("set", std::vector<std::string>{});
  const auto unsets = body.value("unset", std::vector<std::string>{});
  if (body.contains("file") && !body.contains("text")) throw InputError{"file only names the text; send that too"};
  ConfigSource source = body.contains("version")         ? source_of(version_named(body.at("version")))
                        : body.contains("text")          ? source_in(body.at("text").get<std::string>(),
                                                                     body.value("file", (running_.folder / "text").string()))
                        : sets.empty() && unsets.empty() ? own_file()
                                                         : running_;
  remove_values(source.document, unsets);
  apply_overrides(source.document, sets);
  return source;
}

ConfigHistory ConfigManager::history_with(const ConfigSource& next, const std::string& how,
                                          std::span<const Difference> changes) const {
  ConfigHistory history = history_;
  ConfigVersion& last = history.versions.back();
  if (last.document.empty()) last.document = written_out(running_.document);
  ConfigVersion version{last.number + 1, time_now(), how, true, written_out(next.document)};
  version.change_count = changes.size();
  constexpr std::size_t max_value_size = 200;
  for (Difference kept : changes.first(std::min(changes.size(), ConfigVersion::max_changes_kept))) {
    for (std::optional<std::string>* value : {&kept.from, &kept.to}) {
      if (*value && (*value)->size() > max_value_size) (*value)->replace(max_value_size, std::string::npos, "...");
    }
    version.changes.push_back(std::move(kept));
  }
  history.add(std::move(version));
  return history;
}

void ConfigManager::store(const ConfigHistory& history, Storing storing) {
  try {
    if (file_) file_->store(history);
  } catch (const std::runtime_error& error) {
    if (storing == Storing::required) throw;
    log_warning("{}", error.what());
  }
}

Json ConfigManager::change(ConfigSource next, const std::string& how, std::optional<Duration> trial, Storing storing) {
  const std::vector<Difference> changes = differences(running_.document, next.document);
  Outcome outcome;
  if (!changes.empty()) {
    ConfigHistory history = history_with(next, how, changes);
    history.versions.back().confirmed = !trial;
    // The end of a trial is no decision, so an edit that was made meanwhile still counts at a restart.
    if (storing == Storing::required) history.file_digest = digest_now(options_.file).value_or(history.file_digest);
    outcome = target_->apply(next, [&] { store(history, storing); });
    ++changes_applied_;
    if (history.file_digest != history_.file_digest && !own_file_says(next)) {
      outcome.warnings.push_back(options_.file.string() +
                                 " has an edit that is not in effect, and that a restart will "
                                 "now pass over; weft config apply puts it in effect");
    }
    history_ = std::move(history);
    running_ = std::move(next);
    roll_back_at_ = trial ? monotonic_now() + *trial : never;
    target_->log_event(fmt::format("version {} is in effect{}: {}, which changed {}{}", history_.versions.back().number,
                                   trial ? " for " + to_text(*trial) + " unless it is confirmed" : "", how,
                                   changes.front().key,
                                   changes.size() > 1 ? fmt::format(" and {} more", changes.size() - 1) : ""));
  }
  Json result = status();
  result.update(Json{{"changes", describe_differences(changes)},
                     {"warnings", outcome.warnings},
                     {"standstill_us", to_microseconds(outcome.standstill)}});
  return result;
}

Json ConfigManager::status() const {
  const std::chrono::duration<double> left = std::max(roll_back_at_ - monotonic_now(), Duration{});
  return {{"version", history_.versions.back().number},
          {"confirm_within_s", roll_back_at_ != never ? Json(std::ceil(left.count())) : Json()}};
}

void ConfigManager::refuse_if_on_trial() const {
  if (roll_back_at_ == never) return;
  throw InputError{fmt::format("version {} is not confirmed yet; run weft config confirm or weft config rollback first",
                               history_.versions.back().number)};
}

Json ConfigManager::diff(const Json& body) {
  const ConfigSource next = requested_source(body);
  Json result = status();
  result.update(Json{{"changes", describe_differences(differences(running_.document, next.document))},
                     {"warnings", target_->check(next)}});
  return result;
}

Json ConfigManager::apply(const Json& body) {
  refuse_if_on_trial();
  std::optional<Duration> trial;
  if (body.contains("confirm"))
    trial = Setting::argument("--confirm", body.at("confirm").get<std::string>()).parse_within(parse_duration, 1s, 24h);
  return change(requested_source(body), "apply", trial);
}

Json ConfigManager::confirm() {
  if (roll_back_at_ == never) {
    const ConfigVersion& last = history_.versions.back();
    throw InputError{
        fmt::format("no change waits to be confirmed; version {} is in effect ({})", last.number, last.how)};
  }
  ConfigHistory history = history_;
  history.versions.back().confirmed = true;
  store(history, Storing::required);
  history_ = std::move(history);
  roll_back_at_ = never;
  target_->log_event(fmt::format("version {} is confirmed", history_.versions.back().number));
  return status();
}

const ConfigVersion& ConfigManager::last_that_differs() const {
  const auto& versions = history_.versions;
  const auto earlier = std::find_if(versions.rbegin() + 1, versions.rend(), [&](const ConfigVersion& any) {
    return any.confirmed && !differences(running_.document, source_of(any).document).empty();
  });
  if (earlier == versions.rend()) throw InputError{"no earlier version differs"};
  return *earlier;
}

Json ConfigManager::roll_back(const Json& body) {
  const ConfigVersion& wanted = body.contains("version") ? version_named(body.at("version")) : last_that_differs();
  const bool ends_trial = roll_back_at_ != never;
  if (&wanted != &history_.last_confirmed()) refuse_if_on_trial();
  // What is stored already says that a change on trial is not to last.
  return change(source_of(wanted), fmt::format("back to {}", wanted.number), {},
                ends_trial ? Storing::if_possible : Storing::required);
}

api::Response ConfigManager::respond(const api::Request& request) {
  using Keys = std::vector<std::string>;
  const std::string_view action = std::string_view{request.route}.substr(request.route.find('/') + 1);
  if (action == "diff")
    return api::Response::of(diff(api::read_body(request.body, Keys{"text", "file", "set", "unset", "version"})));
  if (action == "apply")
    return api::Response::of(apply(api::read_body(request.body, Keys{"text", "file", "set", "unset", "confirm"})));
  if (action == "rollback") return api::Response::of(roll_back(api::read_body(request.body, Keys{"version"})));
  if (action == "confirm") return api::Response::of(confirm());
  Json history = status();
  history["stored_in"] = file_ ? Json(file_->path().string()) : Json();
  for (const ConfigVersion& version : history_.versions) history["versions"].push_back(describe_version(version));
  return api::Response::of(history);
}

void ConfigManager::reload() {
  try {
    refuse_if_on_trial();
    if (change(own_file(), "reload").at("changes").empty())
      target_->log_event(options_.file.string() + " says what is in effect already");
  } catch (const std::runtime_error& error) {
    target_->log_event(std::string{"the reload changed nothing: "} + error.what());
  }
}

void ConfigManager::advance() {
  if (monotonic_now() < roll_back_at_) return;
  const ConfigVersion& wanted = history_.last_confirmed();
  try {
    change(source_of(wanted), fmt::format("back to {}, for want of a confirmation", wanted.number), {},
           Storing::if_possible);
    last_failure_.clear();
  } catch (const std::runtime_error& error) {
    roll_back_at_ = monotonic_now() + 1s;
    if (std::exchange(last_failure_, error.what()) != error.what())
      target_->log_event("cannot take back a change that was not confirmed, and will keep trying: " + last_failure_);
  }
}

}  // namespace weft
