#include "lab/sim/vector_memory.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "lab/workload/algorithms.hpp"

namespace weft::lab {
namespace {

using reduction::element_size;

/// A number from -128 to 127; a float is that many eighths. Any sum of 65,536 such numbers is exact, in whatever order
/// it is made.
std::int32_t number_at(RoundId round, NodeId host, std::size_t offset) {
  return static_cast<std::int32_t>(mix(std::uint64_t{round} << 32 | host, offset) >> 56) - 128;
}

void put(std::uint8_t* place, std::int32_t number, reduction::Element element) {
  if (element == reduction::Element::int32) {
    store(place, number);
  } else {
    store(place, static_cast<float>(number) / 8);
  }
}

std::size_t size_of(Bytes size) { return static_cast<std::size_t>(size.count); }

}  // namespace

const Transfer* VectorMemory::transfer_with_vector(std::uint32_t key) const {
  if (transfer_of(key) == no_id) return nullptr;
  const Transfer& transfer = lab_.schedule.transfers[transfer_of(key)];
  return transfer.round != no_id ? &transfer : nullptr;
}

VectorMemory::Vector& VectorMemory::vector_of(RoundId round, NodeId host) {
  Vector& vector = rounds_[round].by_host[host];
  if (!vector.empty()) return vector;
  const Collective& collective = lab_.collective_of(round);
  vector.resize(size_of(collective.size));
  for (std::size_t offset = 0; offset < vector.size(); offset += element_size) {
    put(&vector[offset], number_at(round, host, offset), collective.arithmetic.element);
  }
  return vector;
}

bool VectorMemory::read(std::uint32_t key, std::uint64_t address, ByteSpan into) {
  const Transfer* transfer = transfer_with_vector(key);
  if (transfer == nullptr) return patterns_.read(key, address, into);
  if (!are_real_) {
    std::ranges::fill(into, 0);
    return true;
  }
  const ByteView vector = vector_of(transfer->round, lab_.flows[transfer->flow].from.host);
  std::ranges::copy(vector.subspan(size_of(transfer->offset) + address, into.size()), into.begin());
  return true;
}

void VectorMemory::note_placement(std::uint32_t key, std::uint64_t address, Bytes size) {
  if (placements_.add(key, address, size)) {
    placed_.at(transfer_of(key) == no_id ? key : lab_.schedule.transfers[transfer_of(key)].flow) += size;
  } else {
    ++verification_.repeated_packets;
  }
}

bool VectorMemory::write(std::uint32_t key, std::uint64_t address, ByteView from) {
  if (are_real_) note_placement(key, address, Bytes{std::ssize(from)});
  const Transfer* transfer = transfer_with_vector(key);
  if (transfer == nullptr) return patterns_.write(key, address, from);
  if (!are_real_) return true;
  const ByteSpan vector = vector_of(transfer->round, lab_.flows[transfer->flow].to.host);
  const ByteSpan into = vector.subspan(size_of(transfer->offset) + address, from.size());
  if (transfer->combines) {
    combine(lab_.collective_of(transfer->round).arithmetic, into, from);
  } else {
    std::ranges::copy(from, into.begin());
  }
  verification_.checked += Bytes{std::ssize(from)};
  return true;
}

/// The expected vector is worked out on plain integers, so that it shares nothing with the code that it checks.
VectorMemory::Vector VectorMemory::expected_of(RoundId round) const {
  using enum Collective::Kind;
  const Collective& collective = lab_.collective_of(round);
  const std::vector<NodeId>& hosts = collective.groups[lab_.rounds[round].group];
  const auto [op, element] = collective.arithmetic;
  Vector expected(size_of(collective.size));
  for (std::size_t chunk = 0; chunk < hosts.size(); ++chunk) {
    const Range range = Range{{}, collective.size}.part(chunk, hosts.size());
    const std::span<const NodeId> sources = collective.kind == all_gather ? std::span{hosts}.subspan(chunk, 1)
                                            : collective.kind == broadcast
                                                ? std::span{hosts}.subspan(collective.root, 1)
                                                : std::span{hosts};
    for (std::size_t offset = size_of(range.begin); offset < size_of(range.end); offset += element_size) {
      std::int32_t result = number_at(round, sources.front(), offset);
      for (const NodeId host : sources.subspan(1)) {
        const std::int32_t number = number_at(round, host, offset);
        result = op == reduction::Operator::sum   ? result + number
                 : op == reduction::Operator::min ? std::min(result, number)
                                                  : std::max(result, number);
      }
      put(&expected[offset], result, element);
    }
  }
  return expected;
}

void VectorMemory::check(RoundId round, NodeId host) {
  if (!are_real_) return;
  const Collective& collective = lab_.collective_of(round);
  const std::vector<NodeId>& hosts = collective.groups[lab_.rounds[round].group];
  Vectors& vectors = rounds_[round];
  if (vectors.expected.empty()) vectors.expected = expected_of(round);
  Range range{{}, collective.size};
  if (collective.kind == Collective::Kind::reduce_scatter) {
    range = range.part(static_cast<std::size_t>(std::ranges::find(hosts, host) - hosts.begin()), hosts.size());
  }
  const auto part_of = [&](ByteView vector) { return vector.subspan(size_of(range.begin), size_of(range.size())); };
  ++verification_.vectors;
  if (!std::ranges::equal(part_of(vector_of(round, host)), part_of(vectors.expected))) ++verification_.wrong_vectors;
  vectors.by_host.erase(host);
  if (++vectors.checked == hosts.size()) rounds_.erase(round);
}

void VectorMemory::check_flow(FlowId flow, Bytes sent) {
  if (are_real_ && placed_[flow] != sent) ++verification_.short_flows;
}

Verification VectorMemory::verification() const {
  Verification all = verification_;
  all.checked += patterns_.checked();
  all.wrong_packets = patterns_.wrong_packets();
  return all;
}

}  // namespace weft::lab
