#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/api_client.hpp"
#include "cli/commands.hpp"
#include "cli/render/table.hpp"
#include "config/json.hpp"
#include "config/setting.hpp"
#include "lab/report/explain/words.hpp"
#include "net/priority.hpp"
#include "os/clock.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

/// A row's switch, port and priority. Ports may come and go between two snapshots.
using RowName = std::tuple<std::string, std::string, int>;

RowName name_of(const Json& row) {
  return {row.value("switch", ""), row.at(row.contains("name") ? "name" : "port").get<std::string>(),
          row.value("priority", 0)};
}

/// A topic's rows, and when they were given.
struct Sample {
  Json rows;
  Time time;
  std::map<RowName, std::size_t> places{};

  static Sample of(const ApiClient& client, const std::string& topic, const TopOptions& options) {
    const Time asked = monotonic_now();
    Sample sample{client.get(ApiClient::route_to(topic, options.switch_name)), asked};
    for (const Json& row : sample.rows) sample.places.emplace(name_of(row), sample.places.size());
    return sample;
  }

  const Json* find(const RowName& name) const { return places.contains(name) ? &rows.at(places.at(name)) : nullptr; }
};

/// How fast the counters of one row have grown between two samples.
class Rates {
 public:
  Rates(const Sample& before, const Sample& after, const Json& row)
      : before_{before.find(name_of(row)) != nullptr ? *before.find(name_of(row)) : row},
        after_{row},
        seconds_{std::chrono::duration<double>{after.time - before.time}.count()} {}

  double of(const char* key) const {
    return std::max(0.0, after_.at(key).get<double>() - before_.at(key).get<double>()) / seconds_;
  }
  std::int64_t whole(const char* key, double scale = 1) const {
    return static_cast<std::int64_t>(std::ceil(of(key) * scale));
  }

 private:
  const Json& before_;
  const Json& after_;
  double seconds_;
};

/// A lab's counters run on its own clock, so a time is `dilation` times as long on the wall.
Json describe_queue(const Json& now, const Rates& rates, double dilation) {
  const char* state = now.at("stormed") == true   ? "stormed"
                      : now.at("paused") == true  ? "paused"
                      : now.at("pausing") == true ? "pausing"
                                                  : "";
  return {{"priority", now.at("priority")},
          {"tx_bps", rates.whole("tx_bytes", 8)},
          {"queue_bytes", now.at("queue_bytes")},
          {"pauses_sent_per_s", rates.whole("pauses_sent")},
          {"pauses_received_per_s", rates.whole("pauses_received")},
          {"paused_share", std::min(1.0, rates.of("paused_us") * dilation / 1e6)},
          {"marks_per_s", rates.whole("ecn_marked")},
          {"state", state}};
}

bool is_idle(const Json& queue) {
  return std::ranges::all_of(queue.items(), [](const auto& item) {
    return item.key() == "priority" || item.value() == 0 || item.value() == "";
  });
}

struct Snapshot {
  Sample ports;
  Sample queues;
};

/// The rates between two snapshots, busiest first, so that what matters stays on the screen.
Json compare(const Snapshot& before, const Snapshot& after, double dilation) {
  Json ports = Json::array();
  for (const Json& now : after.ports.rows) {
    const Rates rates{before.ports, after.ports, now};
    Json& port = ports.emplace_back(Json::object());
    if (now.contains("switch")) port["switch"] = now.at("switch");
    port.update(Json{{"port", now.at("name")},
                     {"link", now.at("link")},
                     {"rx_bps", rates.whole("rx_bytes", 8)},
                     {"tx_bps", rates.whole("tx_bytes", 8)},
                     {"drops_per_s", rates.whole("dropped")},
                     {"priorities", Json::array()}});
    for (const Priority priority : PrioritySet::all()) {
      const Json* row = after.queues.find({now.value("switch", ""), now.at("name").get<std::string>(), priority});
      if (row == nullptr) continue;
      Json queue = describe_queue(*row, {before.queues, after.queues, *row}, dilation);
      if (!is_idle(queue)) port["priorities"].push_back(std::move(queue));
    }
  }
  std::ranges::stable_sort(ports.get_ref<Json::array_t&>(), std::greater{}, [](const Json& port) {
    return std::max(port.at("rx_bps").get<std::int64_t>(), port.at("tx_bps").get<std::int64_t>());
  });
  return ports;
}

std::string render(const Json& ports) {
  const auto rate = [](const Json& value) { return value == 0 ? "-" : lab::in_words(Rate{value.get<std::int64_t>()}); };
  const auto count = [](const Json& value) { return value == 0 ? "-" : with_separators(value.get<std::int64_t>()); };
  Table table{{"PORT", "RX", "TX", "DROPS/S", "QUEUE", "MARKS/S", "PAUSES OUT/S", "PAUSES IN/S", "PAUSED", "STATE"}};
  for (const Json& port : ports) {
    const std::string name = (port.contains("switch") ? port.at("switch").get<std::string>() + "-" : "") +
                             port.at("port").get<std::string>();
    table.add({name, rate(port.at("rx_bps")), rate(port.at("tx_bps")), count(port.at("drops_per_s")), "", "", "", "",
               "", port.at("link") == "up" ? "" : "down"});
    for (const Json& queue : port.at("priorities")) {
      const Json& depth = queue.at("queue_bytes");
      const auto paused = queue.at("paused_share").get<double>();
      table.add({"  priority " + json_text(queue.at("priority")), "", rate(queue.at("tx_bps")), "",
                 depth == 0 ? "-" : lab::in_words(Bytes{depth.get<std::int64_t>()}), count(queue.at("marks_per_s")),
                 count(queue.at("pauses_sent_per_s")), count(queue.at("pauses_received_per_s")),
                 paused == 0 ? "-" : lab::percent(paused), queue.at("state")});
    }
  }
  return table.text();
}

/// The text that draws a screen over the last one, with as much as fits.
std::string as_screen(const std::string& text, const winsize& size) {
  std::vector<std::string_view> lines = split(trimmed(text), '\n');
  const std::size_t room = std::max<std::size_t>(size.ws_row, 4) - 2;
  std::string screen = "\x1b[H";
  for (const std::string_view line : std::span{lines}.first(std::min(lines.size(), room)))
    screen += fmt::format("{}\x1b[K\n", line.substr(0, size.ws_col));
  return screen + (lines.size() > room ? fmt::format("and {} more rows", lines.size() - room) : "") + "\x1b[J";
}

}  // namespace

int top_command(const TopOptions& options) {
  const Duration interval = Setting::argument("--interval", options.interval).parse_within(parse_duration, 50ms, 1h);
  const ApiClient client{options.socket, ApiClient::Wanted::any};
  const auto look = [&] {
    return Snapshot{Sample::of(client, "ports", options), Sample::of(client, "queues", options)};
  };
  const double dilation = client.is_lab() ? client.get("clock").at("dilation").get<double>() : 1;
  Snapshot before = look();
  for (std::size_t shown = 0; shown != options.count && std::cout; ++shown) {
    std::this_thread::sleep_for(before.ports.time + interval - monotonic_now());
    Snapshot after = look();
    const Json ports = compare(before, after, dilation);
    winsize size{};
    const bool on_screen = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    std::cout << (options.json ? json_text(ports) + "\n"
                  : on_screen  ? as_screen(render(ports), size)
                               : render(ports) + "\n")
              << std::flush;
    before = std::move(after);
  }
  return exit_done;
}

}  // namespace weft
