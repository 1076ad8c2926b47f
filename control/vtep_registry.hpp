#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "vtep/tunnels.hpp"

namespace weft {

/// Numbers the remote VTEPs, and forgets each when the last flood list or MAC address that uses it has gone.
class VtepRegistry {
 public:
  /// Adds a reference to a VTEP. Gives nothing if the VTEP is new and there are too many.
  std::optional<VtepId> acquire(const IpAddress& address);
  void release(VtepId id);

  /// A VTEP's address, or nothing for an id that is no longer in use.
  std::optional<IpAddress> address_of(VtepId id) const;
  const std::map<IpAddress, VtepId>& ids() const { return ids_; }
  /// One more than the highest id ever given.
  std::size_t id_limit() const { return slots_.size(); }

  /// Adds a VTEP to the peers of the edge transport, if there are fewer than `max_peers`. A shard may still
  /// have lanes to a peer that has gone, so each keeps its place and its id until the transport starts again.
  void add_transport_peer(const IpAddress& address, std::size_t max_peers);
  const std::vector<IpAddress>& transport_peers() const { return transport_peers_; }
  void clear_transport_peers();

  /// Lowers a VTEP's path MTU, for ten minutes (RFC 1191 §6.3). Returns false if the address is no VTEP's.
  bool lower_path_mtu(const IpAddress& address, std::size_t mtu, Time now);
  /// The path MTUs that lower_path_mtu() has lowered since the last call.
  std::map<IpAddress, std::size_t> take_lowered_mtus() { return std::exchange(lowered_mtus_, {}); }
  std::optional<std::size_t> path_mtu(VtepId id) const { return slots_[id].path_mtu; }
  void advance(Time now);
  Time next_deadline() const { return path_mtus_expire_at_; }

  /// Whether a VTEP has come or gone, or its path MTU has changed, since the last call.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  struct Slot {
    IpAddress address;
    std::size_t uses = 0;
    std::optional<std::size_t> path_mtu{};
  };

  std::map<IpAddress, VtepId> ids_;
  std::vector<Slot> slots_;
  std::deque<VtepId> free_;
  std::vector<IpAddress> transport_peers_;
  std::map<IpAddress, std::size_t> lowered_mtus_;
  Time path_mtus_expire_at_ = never;
  bool changed_ = false;
};

}  // namespace weft
