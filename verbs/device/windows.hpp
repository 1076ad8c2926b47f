#pragma once

#include <infiniband/verbs.h>

#include <boost/unordered/unordered_flat_map.hpp>

#include "transport/roce/work.hpp"

namespace weft::verbs {

/// A process's memory windows (InfiniBand volume 1, §10.6.7). A window lends part of a region to peers, under a key
/// and rights of its own. The program chooses the key's lowest byte.
class Windows {
 public:
  /// The queue pair through which a window is bound, invalidated or reached.
  struct User {
    const ibv_pd* domain;
    roce::QpNumber number;
  };

  /// A binding names its objects by their keys, since they may be destroyed while it waits in a send queue.
  struct Binding {
    std::uint32_t key = 0;  // the key that the window is to have
    std::uint32_t region_key = 0;
    std::uint64_t address = 0;  // in the region
    std::uint64_t length = 0;
    unsigned access = 0;
  };

  std::uint32_t add(const ibv_pd* domain, ibv_mw_type type);
  void remove(std::uint32_t key);

  // These calls return false for what the standard forbids, and then have changed nothing.
  bool bind(const Binding& binding, User user);
  bool invalidate_locally(std::uint32_t key, User user);
  bool invalidate_for_peer(std::uint32_t key, User user);

  bool has_bound_to(std::uint32_t region_key) const { return bound_counts_.contains(region_key); }
  bool is_window(std::uint32_t key) const { return !windows_.empty() && windows_.contains(key >> tag_bits); }
  // These two take a window's key.
  bool allows(const roce::Extent& extent, unsigned remote_access, User user) const;
  /// The same bytes under the region's key, or nothing when the window does not cover them.
  std::optional<roce::Extent> in_region(const roce::Extent& extent) const;

 private:
  static constexpr unsigned tag_bits = 8;

  struct Window {
    const ibv_pd* domain;
    ibv_mw_type type;
    std::optional<Binding> binding{};
    roce::QpNumber bound_by = 0;

    bool is_open_to(User user) const {
      return domain == user.domain && (type == IBV_MW_TYPE_1 || bound_by == user.number);
    }
  };

  void unbind(Window& window);

  boost::unordered_flat_map<std::uint32_t, Window> windows_;              // by key, less its tag
  boost::unordered_flat_map<std::uint32_t, std::uint32_t> bound_counts_;  // by a region's key
};

}  // namespace weft::verbs
