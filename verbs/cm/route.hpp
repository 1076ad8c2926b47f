#pragma once

#include <rdma/rdma_cma.h>

#include "transport/cm/message.hpp"
#include "verbs/cm/local_port.hpp"
#include "verbs/device/next_hop.hpp"
#include "verbs/device/objects.hpp"

namespace weft::verbs {

/// The two addresses of an rdma_cm_id, and the path between them. The route also fills in the id's public fields, where
/// the program reads them.
class CmRoute {
 public:
  /// The references must outlive the route.
  CmRoute(Device& device, rdma_cm_id& id);

  const SocketAddress& local() const { return local_; }
  const SocketAddress& remote() const { return remote_; }
  /// An id that a listener accepted holds no port, as in Linux.
  LocalPort& port() { return port_; }
  const LocalPort& port() const { return port_; }
  MacAddress next_hop() const { return next_hop_; }
  const ibv_sa_path_rec& record() const { return record_; }
  ibv_ah_attr address_attributes() const;
  roce::Path path() const;

  /// Refuses a host address that the device does not have.
  void require_own(const IpAddress& address) const;
  void bind(const SocketAddress& address);

  /// The address that a destination stands for. Refuses one of another family than the local address.
  SocketAddress checked_destination(SocketAddress destination) const;
  /// Looks up the kernel's route, which sets source(). Throws std::system_error when there is none.
  NextHopSearch make_search(const IpAddress& destination, Duration timeout);
  const IpAddress& source() const { return source_; }
  void start_search(const SocketAddress& destination, const NextHopSearch& search) {
    remote_ = destination;
    search_ = search;
  }
  /// When continue_search() is due, in wall time; `never` when there is no search.
  Time next_look() const { return search_ ? search_->next_look() : never; }
  /// Returns whether the next hop is found. Throws std::system_error when the search has failed.
  bool continue_search();
  void cancel_search() { search_.reset(); }
  void resolve_path(std::uint8_t traffic_class);

  /// Takes the addresses and the path from a request that a listener on `port` heard.
  void take_request(const cm::Message& request, const roce::Path& way_back, std::uint16_t port,
                    std::uint8_t usual_traffic_class);

 private:
  void attach_to_device();
  void show_local();
  void show_both_ends();
  void show_path();

  Device& device_;
  rdma_cm_id& id_;
  SocketAddress local_;
  SocketAddress remote_;
  LocalPort port_;
  std::optional<NextHopSearch> search_;
  IpAddress source_;  // of the kernel's route to `remote_`
  MacAddress next_hop_{};
  ibv_sa_path_rec record_{};
};

}  // namespace weft::verbs
