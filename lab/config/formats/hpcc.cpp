// HPCC's topology and flow files. The counts at the top decide, and what follows the declared rows is ignored.

#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <set>

#include "config/sections/qos_presets.hpp"
#include "config/switch_types.hpp"
#include "lab/config/formats/readers.hpp"

namespace weft::lab {
namespace {

/// Any blank separates fields, so a record may share a line or take several.
class Records {
 public:
  explicit Records(TextFile& file) : file_{file} {}

  /// The next of the `declared` records, of which `found` have been read. `form` names its fields.
  TextFile::Row next(std::size_t fields, const std::string& form, const Word& declared, std::int64_t found) {
    const auto end_early = [&](const Origin& at) {
      at.fail(fmt::format("line {} declares {} rows of {}, but only {} follow; add the rest, or correct the count",
                          declared.line, declared.text, form, found));
    };
    if (!fill(1)) end_early(file_.here());
    const Word first = words_.front();
    if (first.text[0] < '0' || first.text[0] > '9') end_early(first.origin());
    // A record that ends part-way along a later line has taken fields from the next.
    const bool is_short = !fill(fields) || (words_[fields - 1].line != first.line && words_.size() > fields);
    if (is_short) first.fail("this row has too few or too many fields; expected " + form);
    return take(fields);
  }

  TextFile::Row header(std::size_t fields, const std::string& form) {
    if (!fill(fields)) file_.here().fail("expected " + form);
    if (words_.size() == fields + 1 || words_.size() == fields + 2)
      words_.front().fail("expected only " + form + " here");
    return take(fields);
  }

 private:
  bool fill(std::size_t count) {
    while (words_.size() < count) {
      const TextFile::Row row = file_.next_row();
      if (row.empty()) return false;
      words_.insert(words_.end(), row.begin(), row.end());
    }
    return true;
  }

  TextFile::Row take(std::size_t count) {
    const auto end = words_.begin() + static_cast<std::ptrdiff_t>(count);
    TextFile::Row row{words_.begin(), end};
    words_.erase(words_.begin(), end);
    return row;
  }

  TextFile& file_;
  std::deque<Word> words_;
};

struct Link {
  std::array<std::int64_t, 2> ends;
  Rate speed;
  Duration delay;
  Probability loss;
  Word place;
};

Link read_link(const TextFile::Row& row, std::int64_t nodes) {
  return {{row[0].integer("a node", 0, nodes - 1), row[1].integer("a node", 0, nodes - 1)},
          speed_type().read(row[2].as_setting()),
          row[3].as_setting().parse_within(parse_duration, Duration{}, Topology::longest_delay),
          {row[4].number("the loss", 1)},
          row[0]};
}

}  // namespace

void read_hpcc_topology(TextFile& file, Lab& lab) {
  Records records{file};
  const TextFile::Row counts = records.header(3, "NODES SWITCHES LINKS");
  const std::int64_t nodes = counts[0].integer("the number of nodes", 2, Topology::max_links);
  const std::int64_t switch_count = counts[1].integer("the number of switches", 1, nodes - 1);
  const std::int64_t link_count = counts[2].integer("the number of links", 1, Topology::max_links);
  std::set<std::int64_t> switches;
  for (std::int64_t found = 0; found < switch_count; ++found) {
    const Word id = records.next(1, "SWITCH_ID", counts[1], found)[0];
    if (!switches.insert(id.integer("a switch", 0, nodes - 1)).second)
      id.fail("switch " + quote(id.text) + " is listed twice");
  }
  std::vector<Link> links;
  std::set<std::int64_t> linked;
  for (std::int64_t found = 0; found < link_count; ++found) {
    links.push_back(read_link(records.next(5, "A B RATE DELAY LOSS", counts[2], found), nodes));
    linked.insert(links.back().ends.begin(), links.back().ends.end());
  }

  Topology& topology = lab.topology;
  std::map<std::int64_t, NodeId> ids;
  for (const std::int64_t node : linked) {
    if (!switches.contains(node)) ids[node] = topology.add_host("h" + std::to_string(node));
  }
  if (ids.empty() || std::ssize(ids) > Topology::max_hosts)
    counts[0].fail("a lab has from 1 to 65536 hosts with links");
  for (const std::int64_t node : switches) {
    if (linked.contains(node)) ids[node] = topology.add_switch("s" + std::to_string(node));
  }
  for (const Link& link : links) {
    const auto [wire, back] = wires_of(
        topology.add_checked_link(ids[link.ends[0]], ids[link.ends[1]], link.speed, link.delay, link.place.origin()));
    if (link.loss.value > 0) lab.faults.push_back({.wires = {wire, back}, .effect = LinkLoss{link.loss}});
  }
  topology.check_connected([&](std::size_t link) { return links[link].place.origin(); });
}

void read_hpcc_flows(TextFile& file, WorkloadDraft& draft) {
  Records records{file};
  const Word declared = records.header(1, "the number of flows")[0];
  const std::int64_t count = declared.integer("the number of flows", 1, WorkloadDraft::max_flows);
  draft.expect_flows(count, declared.origin());
  for (std::int64_t found = 0; found < count; ++found) {
    const TextFile::Row row = records.next(6, "SRC DST PRIORITY DST_PORT BYTES START_SECONDS", declared, found);
    const Origin origin = row[0].origin();
    const auto host = [&](const Word& word) {
      return draft.host_numbered(static_cast<std::uint64_t>(word.integer("a host", 0, Topology::max_links)), origin);
    };
    if (row[2].integer("the priority", 0, priority_count - 1) != roce_priority) {
      draft.warn(origin, "a flow's priority is that of its host's dscp, so this column is not used");
    }
    const NodeId from = host(row[0]);
    const NodeId to = host(row[1]);
    const Flow flow{.size = Bytes{row[4].integer("the size", 0, WorkloadDraft::largest_flow.count)},
                    .message = WorkloadDraft::largest_message,
                    .start = Time{Duration{std::llround(row[5].number("the start", 3600) * 1e9)}},
                    .port = static_cast<std::uint16_t>(row[3].integer("the port", 0, 0xffff))};
    draft.add(draft.between(from, to, flow), origin);
  }
}

}  // namespace weft::lab
