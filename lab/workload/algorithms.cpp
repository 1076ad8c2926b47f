#include "lab/workload/algorithms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace weft::lab {
namespace {

using Rank = std::size_t;
/// The parent of each rank in a tree. The root is its own parent.
using Parents = std::vector<Rank>;

Rank root_of(const Parents& parents) {
  Rank rank = 0;
  while (parents[rank] != rank) rank = parents[rank];
  return rank;
}

/// A binary tree in which every other rank is a leaf, so that when it is shifted by one, leaves and inner ranks swap.
Parents interleaved_tree(std::size_t ranks, std::size_t shift) {
  Parents parents(ranks);
  const auto rank_at = [&](std::size_t place) { return (place - 1 + shift) % ranks; };
  for (std::size_t place = 1; place <= ranks; ++place) {
    std::size_t above = place;
    while (place != std::bit_floor(ranks) && (above == place || above > ranks)) {
      const std::size_t lowest = above & -above;
      above = (above ^ lowest) | lowest << 1;
    }
    parents[rank_at(place)] = rank_at(above);
  }
  return parents;
}

/// A tree with `children` below each rank. With one child, the tree is a chain.
Parents tree_from(Rank root, std::size_t ranks, std::size_t children) {
  Parents parents(ranks, root);
  for (std::size_t place = 1; place < ranks; ++place) {
    parents[(root + place) % ranks] = (root + (place - 1) / children) % ranks;
  }
  return parents;
}

class RoundWriter {
 public:
  RoundWriter(const Collective& collective, RoundId id, Round& round, const std::vector<GateId>& entries,
              const Connections& connections, Schedule& schedule)
      : collective_{collective},
        hosts_{collective.groups[round.group]},
        ranks_{hosts_.size()},
        whole_{{}, collective.size},
        id_{collective.kind == Collective::Kind::all_to_all ? no_id : id},
        entries_{entries},
        exits_{round.exits},
        connections_{connections},
        schedule_{schedule},
        sends_(ranks_) {
    for (const GateId entry : entries) {
      exits_.push_back(schedule.add_gate_after(entry));
      schedule.gates.back().ends = id_;
    }
  }

  bool sends(Rank rank) const { return sends_[rank]; }

  /// In step s a rank passes on chunk (rank - s - 1). The first n - 1 steps leave each with its own chunk reduced, and
  /// the next n - 1 take that to all.
  void ring(std::size_t first_step, std::size_t end_step) {
    const std::size_t slices = slices_in(whole_.part(ranks_ - 1, ranks_));
    std::vector<std::vector<GateId>> ready(slices, entries_);
    for (std::size_t step = first_step; step < end_step; ++step) {
      for (std::size_t slice = 0; slice < slices; ++slice) {
        const std::vector<GateId> next = step + 1 == end_step ? exits_ : gates_after(ready[slice]);
        for (Rank rank = 0; rank < ranks_; ++rank) {
          const Range chunk = whole_.part((rank + 2 * ranks_ - step - 1) % ranks_, ranks_);
          const Rank to = (rank + 1) % ranks_;
          send(ready[slice][rank], rank, to, chunk.part(slice, slices), step + 1 < ranks_, next[to]);
        }
        ready[slice] = next;
      }
    }
  }

  /// NCCL's double binary tree: each half of the vector goes up one tree and down it again.
  void double_tree() {
    const std::array trees{interleaved_tree(ranks_, 0), interleaved_tree(ranks_, 1)};
    const std::size_t slices = slices_in(whole_.part(1, 2));
    for (std::size_t slice = 0; slice < slices; ++slice) {
      for (std::size_t half = 0; half < trees.size(); ++half) {
        const Parents& parents = trees.at(half);
        const Range range = whole_.part(half, 2).part(slice, slices);
        const std::vector<GateId> gathered = gates_after(entries_);
        for (Rank rank = 0; rank < ranks_; ++rank) {
          if (parents[rank] != rank) send(gathered[rank], rank, parents[rank], range, true, gathered[parents[rank]]);
        }
        spread(parents, range, gathered[root_of(parents)]);
      }
    }
  }

  void broadcast(std::size_t children) {
    const Parents parents = tree_from(collective_.root, ranks_, children);
    const std::size_t slices = slices_in(whole_);
    for (std::size_t slice = 0; slice < slices; ++slice) {
      spread(parents, whole_.part(slice, slices), entries_[collective_.root]);
    }
  }

  /// Rabenseifner's algorithm. A rank beyond the last power of two hands its vector to a partner, and gets the result
  /// from it.
  void halving_doubling() {
    const std::size_t core = std::bit_floor(ranks_);
    std::vector<GateId> ready = gates_after({entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(core)});
    for (Rank extra = core; extra < ranks_; ++extra) {
      send(entries_[extra], extra, extra - core, whole_, true, ready[extra - core]);
    }
    // What a rank is left with once it has halved at every distance below this.
    const auto kept = [&](Rank rank, std::size_t distance) {
      Range range = whole_;
      for (std::size_t bit = 1; bit < distance; bit *= 2) range = range.part((rank & bit) != 0 ? 1 : 0, 2);
      return range;
    };
    const auto exchange = [&](std::size_t distance, bool halves) {
      const std::vector<GateId> next = gates_after(ready);
      for (Rank rank = 0; rank < core; ++rank) {
        const Rank partner = rank ^ distance;
        send(ready[rank], rank, partner, kept(halves ? partner : rank, 2 * distance), halves, next[partner]);
      }
      ready = next;
    };
    for (std::size_t distance = 1; distance < core; distance *= 2) exchange(distance, true);
    for (std::size_t distance = core / 2; distance > 0; distance /= 2) exchange(distance, false);
    for (Rank rank = 0; rank < core; ++rank) {
      schedule_.chain(ready[rank], exits_[rank]);
      if (rank + core < ranks_) send(ready[rank], rank, rank + core, whole_, false, exits_[rank + core]);
    }
  }

  void in_network() {
    for (Rank rank = 0; rank < ranks_; ++rank) send(entries_[rank], rank, rank, whole_, false, no_id);
  }

  void all_to_all(const Topology& topology) {
    const Range each{{}, collective_.size / static_cast<std::int64_t>(ranks_)};
    for (Rank rank = 0; rank < ranks_; ++rank) {
      for (std::size_t step = 1; step < ranks_; ++step) {
        const Rank to = (rank + step) % ranks_;
        if (!topology.share_a_server(hosts_[rank], hosts_[to])) send(entries_[rank], rank, to, each, false, exits_[to]);
      }
    }
  }

 private:
  std::size_t slices_in(Range range) const {
    return static_cast<std::size_t>(std::max<std::int64_t>(range.size().count - 1, 0) / collective_.slice.count) + 1;
  }

  std::vector<GateId> gates_after(std::vector<GateId> gates) {
    for (GateId& gate : gates) gate = schedule_.add_gate_after(gate);
    return gates;
  }

  /// Copies a range from the root, which has it at `at_root`, to every rank.
  void spread(const Parents& parents, Range range, GateId at_root) {
    std::vector<GateId> has(ranks_, at_root);
    for (Rank rank = 0; rank < ranks_; ++rank) {
      if (parents[rank] == rank) continue;
      has[rank] = schedule_.add_gate_after(entries_[rank]);
      schedule_.chain(has[rank], exits_[rank]);
    }
    for (Rank rank = 0; rank < ranks_; ++rank) {
      if (parents[rank] != rank) send(has[parents[rank]], parents[rank], rank, range, false, has[rank]);
    }
  }

  /// A message is split evenly over the queue pairs, as NCCL does.
  void send(GateId when, Rank from, Rank to, Range range, bool combines, GateId received) {
    sends_[from] = true;
    for (std::uint32_t pair = 0; pair < collective_.queue_pairs; ++pair) {
      const Range piece = range.part(pair, collective_.queue_pairs);
      schedule_.add_transfer(when, {connections_(hosts_[from], hosts_[to], pair), piece.size(), exits_[from], received,
                                    id_, combines, piece.begin});
    }
  }

  const Collective& collective_;
  const std::vector<NodeId>& hosts_;
  std::size_t ranks_;
  Range whole_;
  RoundId id_;
  const std::vector<GateId>& entries_;
  std::vector<GateId>& exits_;
  const Connections& connections_;
  Schedule& schedule_;
  std::vector<bool> sends_;
};

}  // namespace

Range Range::part(std::size_t index, std::size_t count) const {
  const auto edge = [&](std::size_t place) {
    constexpr auto element = static_cast<std::int64_t>(reduction::element_size);
    if (place == count) return end;
    return begin + Bytes{static_cast<std::int64_t>(Int128{size().count / element} * place / count) * element};
  };
  return {edge(index), edge(index + 1)};
}

void schedule_round(const Collective& collective, RoundId id, Round& round, const std::vector<GateId>& entries,
                    const Topology& topology, const Connections& connections, Schedule& schedule) {
  using Algorithm = Collective::Algorithm;
  using enum Collective::Kind;
  RoundWriter writer{collective, id, round, entries, connections, schedule};
  const std::size_t steps = collective.ranks() - 1;
  if (collective.kind == broadcast) {
    writer.broadcast(collective.algorithm == Algorithm::ring ? 1 : 2);
  } else {
    switch (collective.algorithm) {
      case Algorithm::ring:
        writer.ring(collective.kind == all_gather ? steps : 0, collective.kind == reduce_scatter ? steps : 2 * steps);
        break;
      case Algorithm::tree: writer.double_tree(); break;
      case Algorithm::halving_doubling: writer.halving_doubling(); break;
      case Algorithm::in_network: writer.in_network(); break;
      case Algorithm::direct: writer.all_to_all(topology); break;
    }
  }
  for (Rank rank = 0; rank < entries.size(); ++rank) {
    if (writer.sends(rank)) round.entries.push_back(entries[rank]);
  }
}

double max_transfers_in(const Collective& collective) {
  const auto ranks = static_cast<double>(collective.ranks());
  const double slices = static_cast<double>(collective.size.count) / static_cast<double>(collective.slice.count);
  double by_each = 1;
  switch (collective.algorithm) {
    case Collective::Algorithm::ring:
      by_each = collective.kind == Collective::Kind::broadcast ? slices + 1 : 2 * ranks * std::ceil(slices / ranks);
      break;
    case Collective::Algorithm::tree: by_each = 2 * (slices + 2); break;
    case Collective::Algorithm::halving_doubling: by_each = 2 * (std::log2(ranks) + 1); break;
    case Collective::Algorithm::direct: by_each = ranks; break;
    case Collective::Algorithm::in_network: break;
  }
  return ranks * by_each * collective.queue_pairs;
}

}  // namespace weft::lab
