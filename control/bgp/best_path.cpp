#include "control/bgp/best_path.hpp"

#include <algorithm>

namespace weft::bgp {
namespace {

/// Leaves `equal` set only on the paths with the lowest cost.
void keep_cheapest(std::span<Path> paths, auto cost) {
  std::optional<decltype(cost(paths.front()))> lowest;
  for (const Path& path : paths) {
    if (path.equal) lowest = lowest ? std::min(*lowest, cost(path)) : cost(path);
  }
  for (Path& path : paths) path.equal = path.equal && cost(path) == lowest;
}

Asn neighbor_as_of(const Path& path) {
  const AsPath& as_path = path.attributes->as_path;
  return as_path.empty() || as_path.front().is_set ? 0 : as_path.front().numbers.front();
}

/// MEDs compare only within one neighbouring AS.
void keep_lowest_meds(std::span<Path> paths) {
  for (Path& path : paths) {
    if (!path.equal || path.attributes->med.value_or(0) == 0) continue;
    path.equal = std::ranges::none_of(paths, [&](const Path& other) {
      return other.equal && neighbor_as_of(other) == neighbor_as_of(path) &&
             other.attributes->med.value_or(0) < *path.attributes->med;
    });
  }
}

}  // namespace

std::tuple<std::int64_t, std::size_t, std::uint8_t> cost_of(const Attributes& attributes) {
  return {-std::int64_t{attributes.local_preference.value_or(default_local_preference)}, length_of(attributes.as_path),
          attributes.origin};
}

std::tuple<bool, std::int64_t, IpAddress> cost_of(Mobility mobility, const IpAddress& vtep) {
  return {!mobility.sticky, -std::int64_t{mobility.sequence}, vtep};
}

void choose_best(RouteType type, std::span<Path> paths, std::span<const Source> sources) {
  for (Path& path : paths) path.equal = path.usable;
  if (paths.size() < 2) return;
  const auto source_of = [&](const Path& path) { return path.peer == own_peer ? Source{} : sources[path.peer]; };
  if (type == RouteType::mac_ip) {
    keep_cheapest(paths, [](const Path& path) {
      return cost_of(path.attributes->mobility(), path.attributes->details.next_hop);
    });
  }
  keep_cheapest(paths, [](const Path& path) { return std::pair{path.peer != own_peer, cost_of(*path.attributes)}; });
  keep_lowest_meds(paths);
  keep_cheapest(paths, [&](const Path& path) { return source_of(path).internal; });
  const auto best = std::ranges::min_element(paths, {}, [&](const Path& path) {
    const Source source = source_of(path);
    return std::tuple{!path.equal, path.attributes->originator.value_or(source.id), path.attributes->clusters.size(),
                      source.address, path.peer};
  });
  std::swap(paths.front(), *best);
}

}  // namespace weft::bgp
