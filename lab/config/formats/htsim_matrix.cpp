#include "lab/config/formats/htsim_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "lab/workload/draft.hpp"

namespace weft::lab::htsim {
namespace {

constexpr std::int64_t max_id = 0xffff'ffff;

/// The keywords that follow a row's first word, with their values.
class Keywords {
 public:
  /// The keywords in `bare` take no value, or in the case of msg, need none.
  Keywords(const TextFile::Row& row, const std::vector<std::string>& known, const std::set<std::string>& bare)
      : first_{row[0]} {
    for (std::size_t index = 1; index < row.size(); ++index) {
      const Word& word = row[index];
      const std::string key = lower_case(word.text);
      if (std::ranges::count(known, key) == 0)
        word.fail("unknown word " + quote(word.text) + "; " + suggest(key, known));
      const bool has_next = index + 1 < row.size();
      const bool takes_next =
          bare.contains(key) ? key == "msg" && has_next && parse_unsigned(row[index + 1].text) : true;
      if (takes_next && !has_next) word.fail(quote(word.text) + " has no value");
      if (!values_.emplace(key, takes_next ? row[++index] : word).second) word.fail(quote(word.text) + " is repeated");
    }
  }

  bool has(const char* key) const { return values_.contains(key); }
  const Word& get(const char* key) const {
    if (!has(key)) first_.fail(std::string{key} + " is missing from this line");
    return values_.at(key);
  }
  std::int64_t id(const char* key) const { return has(key) ? get(key).integer(key, 1, max_id) : 0; }

 private:
  Word first_;
  std::map<std::string, Word> values_;
};

Connection parse_connection(const TextFile::Row& row, std::int64_t nodes) {
  static const std::vector<std::string> known{
      "id", "start", "trigger", "size", "send_done_trigger", "recv_done_trigger", "prio", "msg"};
  const Keywords words{row, known, {"msg"}};
  const std::size_t arrow = row[0].text.find("->");
  const auto host = [&](std::string_view text) {
    return Word{text, row[0].line, row[0].file}.integer("a host", 0, nodes - 1);
  };
  if (words.has("start") == words.has("trigger")) row[0].fail("a flow needs either start or trigger, and not both");
  return {row[0],
          host(row[0].text.substr(0, arrow)),
          host(row[0].text.substr(arrow + 2)),
          words.id("id"),
          Bytes{words.get("size").integer("the size", 0, WorkloadDraft::largest_flow.count)},
          words.has("start") ? words.get("start").number("the start", 3.6e15) : 0,
          words.id("trigger"),
          words.id("send_done_trigger"),
          words.id("recv_done_trigger"),
          words.has("msg"),
          words.has("prio")};
}

void parse_trigger(const TextFile::Row& row, Matrix& matrix) {
  static const std::vector<std::string> known{"id", "oneshot", "multishot", "barrier", "count"};
  const Keywords words{row, known, {"oneshot", "multishot", "barrier"}};
  if (std::ranges::count_if(std::array{"oneshot", "multishot", "barrier"},
                            [&](auto kind) { return words.has(kind); }) != 1) {
    row[0].fail("a trigger is one of oneshot, multishot and barrier");
  }
  if (words.has("count") && !words.has("barrier")) row[0].fail("only a barrier has a count");
  const Trigger trigger{row[0], words.has("multishot"),
                        words.has("barrier") ? words.get("count").integer("the count", 1, max_id) : 1};
  const auto [first, is_new] = matrix.triggers.emplace(words.get("id").integer("the id", 1, max_id), trigger);
  if (!is_new)
    row[0].fail(fmt::format("trigger {} is defined on line {} already", first->first, first->second.place.line));
}

Failure parse_failure(const TextFile::Row& row) {
  const Keywords words{row, {"switch_type", "switch_id", "link_id"}, {}};
  constexpr std::array tiers{"leaf", "spine", "core"};
  const std::size_t tier = words.get("switch_type").as_setting().choice({"tor", "agg", "core"});
  return {row[0], tiers.at(tier) + std::to_string(words.get("switch_id").integer("the switch", 0, max_id)),
          words.get("link_id").integer("the link", 0, max_id)};
}

/// A connection that never starts waits for a trigger. That one is fired too seldom, or by others that never start.
[[noreturn]] void refuse_unstarted(const Matrix& matrix, const std::vector<bool>& started) {
  std::map<TriggerId, const Connection*> unstarted_source;
  for (std::size_t index = 0; index < started.size(); ++index) {
    const Connection& connection = matrix.connections[index];
    if (started[index]) continue;
    for (const TriggerId fired : {connection.send_done, connection.receive_done})
      unstarted_source.emplace(fired, &connection);
  }
  const auto first = std::find(started.begin(), started.end(), false) - started.begin();
  const Connection* waiting = &matrix.connections[static_cast<std::size_t>(first)];
  for (std::set<const Connection*> met; met.insert(waiting).second; waiting = unstarted_source[waiting->trigger]) {
    if (unstarted_source.contains(waiting->trigger)) continue;
    waiting->place.fail(fmt::format("this flow would never start: too few flows fire trigger {}, on line {}",
                                    waiting->trigger, matrix.triggers.at(waiting->trigger).place.line));
  }
  waiting->place.fail(
      fmt::format("trigger {} is in a cycle: this flow waits for it, and it waits for this flow; give "
                  "one flow of the cycle a start",
                  waiting->trigger));
}

}  // namespace

Matrix parse_matrix(TextFile& file, const std::function<void(const Connection&)>& admit) {
  const std::vector<std::string> known{"nodes", "connections", "triggers", "failures", "trigger", "failure"};
  std::map<std::string, Word> declared;
  Matrix matrix;
  for (TextFile::Row row = file.next_row(); !row.empty(); row = file.next_row()) {
    const std::string key = lower_case(row[0].text);
    if (key.find("->") != std::string::npos) {
      if (!declared.contains("nodes")) row[0].fail("Nodes must come before the flows");
      if (std::ssize(matrix.connections) == WorkloadDraft::max_flows) row[0].fail("a lab has at most 16000000 flows");
      matrix.connections.push_back(parse_connection(row, declared["nodes"].integer("Nodes", 1, max_id)));
      admit(matrix.connections.back());
    } else if (key == "trigger") {
      parse_trigger(row, matrix);
    } else if (key == "failure") {
      matrix.failures.push_back(parse_failure(row));
    } else if (std::ranges::count(known, key) == 0) {
      row[0].fail(quote(row[0].text) + " begins no line of a .cm file; write a flow like 0->1 start 0 size 2000000");
    } else if (row.size() != 2 || !declared.emplace(key, row[1]).second) {
      row[0].fail(quote(row[0].text) + " must come once, with one number");
    }
  }
  if (!declared.contains("connections")) file.here().fail("Connections is missing; add it below Nodes");
  for (const auto& [key, found] : {std::pair{"connections", matrix.connections.size()},
                                   {"triggers", matrix.triggers.size()},
                                   {"failures", matrix.failures.size()}}) {
    const auto count = declared.find(key);
    if (count == declared.end() || std::cmp_equal(count->second.integer("the count", 0, max_id), found)) continue;
    count->second.fail(
        fmt::format("this declares {} {}, but the file has {}; correct the count", count->second.text, key, found));
  }
  return matrix;
}

void check_triggers(const Matrix& matrix) {
  struct Waiters {
    std::vector<std::size_t> connections;
    std::int64_t firings = 0;
  };
  std::map<TriggerId, Waiters> waiters;
  std::vector<std::size_t> released;
  for (std::size_t index = 0; index < matrix.connections.size(); ++index) {
    const Connection& connection = matrix.connections[index];
    for (const TriggerId id : {connection.trigger, connection.send_done, connection.receive_done}) {
      if (id == 0 || matrix.triggers.contains(id)) continue;
      connection.place.fail(fmt::format("trigger {0} is not defined; add a line like trigger id {0} oneshot", id));
    }
    (connection.trigger == 0 ? released : waiters[connection.trigger].connections).push_back(index);
  }
  std::vector<bool> started(matrix.connections.size());
  for (std::size_t next = 0; next < released.size(); ++next) {
    started[released[next]] = true;
    const Connection& connection = matrix.connections[released[next]];
    for (const TriggerId id : {connection.send_done, connection.receive_done}) {
      if (id == 0) continue;
      auto& [connections, firings] = waiters[id];
      const Trigger& trigger = matrix.triggers.at(id);
      ++firings;
      if (trigger.multishot && firings <= std::ssize(connections))
        released.push_back(connections[static_cast<std::size_t>(firings - 1)]);
      if (!trigger.multishot && firings == trigger.count)
        released.insert(released.end(), connections.begin(), connections.end());
    }
  }
  if (released.size() < started.size()) refuse_unstarted(matrix, started);
}

}  // namespace weft::lab::htsim
