#pragma once

#include "lab/model/topology.hpp"

namespace weft::lab {

struct LinkKind {
  Rate speed = gbps(100);
  Duration delay = std::chrono::microseconds{1};
};

/// Every shape is pods of leaves and spines, with or without cores above them.
struct Clos {
  std::int64_t pods = 1;
  std::int64_t leaves = 1;  // `leaves` and `spines` are counts for one pod
  std::int64_t spines = 0;
  std::int64_t cores_per_spine = 0;
  std::int64_t hosts_per_leaf = 0;
  std::int64_t rails = 0;
  LinkKind host_links{};
  LinkKind uplinks{};
  LinkKind core_links{};

  std::int64_t hosts() const { return pods * leaves * hosts_per_leaf; }

  /// Throws InputError, in the name of `origin`, if the fabric is past a limit.
  Topology build(const Origin& origin) const;
};

}  // namespace weft::lab
