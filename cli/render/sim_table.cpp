#include "cli/render/sim_table.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/render/table.hpp"
#include "lab/report/explain/words.hpp"
#include "lab/report/report.hpp"

namespace weft {
namespace {

using Figure = std::optional<double>;

Figure figure_at(const Json& totals, const char* pointer) {
  const Json::json_pointer place{pointer};
  return totals.contains(place) && totals.at(place).is_number() ? Figure{totals.at(place).get<double>()} : Figure{};
}

/// A figure from the first job that has it.
Figure of_a_job(const Json& totals, const char* pointer) {
  for (const Json& job : totals.at("jobs")) {
    if (const Figure figure = figure_at(job, pointer)) return figure;
  }
  return {};
}

double since_start(const Json& totals, const char* key) {
  return totals.at(key).get<double>() - totals.at("start_us").get<double>();
}

std::string as_time(double microseconds) { return lab::in_words(Duration{std::llround(microseconds * 1e3)}); }
std::string as_factor(double value) { return fmt::format("{:.2f}", value); }
std::string as_count(double value) { return with_separators(std::llround(value)); }

struct SummaryColumn {
  const char* heading;
  const char* key;  // in the CSV
  Figure (*figure)(const Json& totals);
  std::string (*show)(double);
};

constexpr std::array<SummaryColumn, 12> columns{{
    {"time", "time_us", [](const Json& run) { return Figure{since_start(run, "finish_us")}; }, as_time},
    {"x ideal", "times_ideal",
     [](const Json& run) {
       const bool all_done = run.at("flows_done") == run.at("flows_total");
       return all_done ? Figure{since_start(run, "finish_us") / std::max(1e-3, since_start(run, "ideal_us"))}
                       : Figure{};
     },
     as_factor},
    {"flow p50", "fct_p50_us",
     [](const Json& run) { return run.at("flows_done") > 0 ? figure_at(run, "/fct_us/p50") : Figure{}; }, as_time},
    {"flow p99", "fct_p99_us",
     [](const Json& run) { return run.at("flows_done") > 0 ? figure_at(run, "/fct_us/p99") : Figure{}; }, as_time},
    {"slowdown p99", "slowdown_p99", [](const Json& run) { return figure_at(run, "/slowdown/p99"); }, as_factor},
    {"bus GB/s", "busbw_gbytes", [](const Json& run) { return of_a_job(run, "/collectives/0/busbw_gbytes"); },
     as_factor},
    {"step", "step_us", [](const Json& run) { return of_a_job(run, "/step_us/mean"); }, as_time},
    {"peak queue", "peak_queue_bytes", [](const Json& run) { return figure_at(run, "/peak_queue_bytes"); },
     [](double size) { return lab::in_words(Bytes{std::llround(size)}); }},
    {"pauses", "pauses", [](const Json& run) { return figure_at(run, "/pauses"); }, as_count},
    {"marks", "ecn_marked", [](const Json& run) { return figure_at(run, "/ecn_marked"); }, as_count},
    {"drops", "drops", [](const Json& run) { return Figure{lab::total_of(run.at("drops").get<lab::NamedDrops>())}; },
     as_count},
    {"resent", "resent",
     [](const Json& run) { return Figure{*figure_at(run, "/retransmits") + *figure_at(run, "/edge_retransmits")}; },
     as_count},
}};

Figure figure_of(const SummaryColumn& column, const Json& record) {
  return record.contains("totals") ? column.figure(record.at("totals")) : Figure{};
}

std::string state_of(const Json& record) {
  if (!record.contains("totals")) return "error";
  const Json& totals = record.at("totals");
  const bool went_wrong = totals.at("flows_failed") > 0 || figure_at(totals, "/verified/errors") > 0;
  return went_wrong && totals.at("ended") != "stuck" ? "failed" : totals.at("ended").get<std::string>();
}

std::string notes_on(const Json& records) {
  std::string notes;
  bool has_model = false;
  for (const Json& record : records) {
    has_model |= record.contains("totals") && record.at("totals").at("transport") == "infiniband";
    const std::string state = state_of(record);
    if (state != "error" && state != "failed" && state != "stuck") continue;
    std::string labels;
    for (const Json& label : record.at("labels")) labels += (labels.empty() ? "" : ", ") + label.get<std::string>();
    const Json& cause = state == "error" ? record.at("error") : record.at("findings").at(0).at("text");
    notes += "- " + labels + ": " + cause.get<std::string>() + "\n";
  }
  if (has_model) notes += "InfiniBand here is a model, with Ethernet framing.\n";
  return notes.empty() ? notes : "\n" + notes;
}

/// The median and the range, such as "4.5 (3.7 to 8.4)".
std::string median_and_range(std::vector<double> figures, std::string (*show)(double)) {
  if (figures.empty()) return "-";
  std::ranges::sort(figures);
  const double median = std::midpoint(figures[(figures.size() - 1) / 2], figures[figures.size() / 2]);
  return fmt::format("{} ({} to {})", show(median), show(figures.front()), show(figures.back()));
}

/// One seed is one draw of ECMP's hashes and of the marks, so runs are compared by their medians.
std::string table_over_seeds(const std::vector<std::string>& axes, const Json& records) {
  const std::ptrdiff_t seed = std::ranges::find(axes, "seed") - axes.begin();
  if (seed == std::ssize(axes)) return {};
  const auto without_seed = [&](Table::Row row) {
    row.erase(row.begin() + seed);
    return row;
  };
  std::vector<Table::Row> order;
  std::map<Table::Row, std::vector<const Json*>> runs;
  for (const Json& record : records) {
    const auto [entry, is_new] = runs.try_emplace(without_seed(record.at("labels").get<Table::Row>()));
    if (is_new) order.push_back(entry->first);
    entry->second.push_back(&record);
  }
  if (order.size() == records.size()) return {};
  const std::span shown = std::span{columns}.first(2);
  Table::Row headings = without_seed(axes);
  headings.emplace_back("seeds");
  for (const SummaryColumn& column : shown) headings.emplace_back(column.heading);
  Table table{headings};
  for (Table::Row& row : order) {
    std::vector<const Json*> finished = runs.at(row);
    const std::size_t all = finished.size();
    std::erase_if(finished,
                  [](const Json* record) { return state_of(*record) != "done" && state_of(*record) != "duration"; });
    row.push_back(finished.size() == all ? std::to_string(all) : fmt::format("{} of {}", finished.size(), all));
    for (const SummaryColumn& column : shown) {
      std::vector<double> figures;
      for (const Json* record : finished) {
        if (const Figure figure = figure_of(column, *record)) figures.push_back(*figure);
      }
      row.push_back(median_and_range(std::move(figures), column.show));
    }
    table.add(std::move(row));
  }
  return "\nOver seeds, the median (lowest to highest):\n" + table.text();
}

}  // namespace

std::string render_runs(const std::vector<std::string>& axes, const Json& records) {
  std::vector<SummaryColumn> shown;
  std::ranges::copy_if(columns, std::back_inserter(shown), [&](const SummaryColumn& column) {
    return std::ranges::any_of(records, [&](const Json& record) { return figure_of(column, record).has_value(); });
  });
  const bool all_done = std::ranges::all_of(records, [](const Json& record) { return state_of(record) == "done"; });
  Table::Row headings = axes;
  for (const SummaryColumn& column : shown) headings.emplace_back(column.heading);
  if (!all_done) headings.emplace_back("ended");
  Table table{headings};
  for (const Json& record : records) {
    auto row = record.at("labels").get<Table::Row>();
    for (const SummaryColumn& column : shown) {
      const Figure figure = figure_of(column, record);
      row.push_back(figure ? column.show(*figure) : "-");
    }
    if (!all_done) row.push_back(state_of(record));
    table.add(std::move(row));
  }
  return table.text() + table_over_seeds(axes, records) + notes_on(records);
}

void write_runs_csv(std::ostream& out, const std::vector<std::string>& axes, const Json& records) {
  out << "run";
  const auto is_taken = [&](const std::string& key) {
    return key == "run" || key == "name" || key == "ended" || key == "error" ||
           std::ranges::count(columns, key, &SummaryColumn::key) > 0;
  };
  for (const std::string& axis : axes) out << ',' << lab::csv_text(is_taken(axis) ? "vary." + axis : axis);
  out << ",name";
  for (const SummaryColumn& column : columns) out << ',' << column.key;
  out << ",ended,error\n";
  std::size_t run = 0;
  for (const Json& record : records) {
    out << run++;
    for (const Json& label : record.at("labels")) out << ',' << lab::csv_text(label.get<std::string>());
    out << ',' << lab::csv_text(record.contains("totals") ? record.at("totals").value("name", "") : "");
    for (const SummaryColumn& column : columns) {
      const Figure figure = figure_of(column, record);
      out << ',' << (figure ? fmt::format("{:.12g}", *figure) : "");
    }
    out << ',' << state_of(record) << ',' << lab::csv_text(record.value("error", "")) << '\n';
  }
}

}  // namespace weft
