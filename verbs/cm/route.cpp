#include "verbs/cm/route.hpp"

#include "verbs/cm/manager.hpp"
#include "verbs/device/device.hpp"
#include "verbs/device/qp_attributes.hpp"
#include "verbs/hub/identity.hpp"

namespace weft::verbs {

CmRoute::CmRoute(Device& device, rdma_cm_id& id) : device_{device}, id_{id}, port_{device.manager().bindings()} {}

ibv_ah_attr CmRoute::address_attributes() const {
  ibv_ah_attr address{};
  // An address that has been removed gets an index past the table, which no queue pair or address handle accepts.
  const std::uint8_t index = device_.addresses().index_of(local_.address).value_or(max_gids);
  address.grh = {record_.dgid, be32toh(record_.flow_label), index, record_.hop_limit, record_.traffic_class};
  address.is_global = 1;
  address.port_num = the_port;
  return address;
}

roce::Path CmRoute::path() const {
  return device_.addresses().path_from(local_.address, address_attributes(), next_hop_);
}

void CmRoute::require_own(const IpAddress& address) const {
  require(!address.is_host() || device_.current_addresses().index_of(address), EADDRNOTAVAIL);
}

void CmRoute::bind(const SocketAddress& address) {
  require_own(address.address);
  local_ = {address.address, port_.bind(id_.ps, address, device_.manager().random())};
  if (local_.address.is_host()) attach_to_device();
  show_local();
}

SocketAddress CmRoute::checked_destination(SocketAddress destination) const {
  const Addresses& addresses = device_.current_addresses();
  // As in Linux, the loopback and the wildcard stand for the port's own address.
  if (!destination.address.is_host()) destination.address = addresses.first().value_or(destination.address);
  require(!local_.address.is_host() || local_.address.family() == destination.address.family());
  return destination;
}

NextHopSearch CmRoute::make_search(const IpAddress& destination, Duration timeout) {
  // A dilated lab slows ARP, and the program's timeout knows nothing of that.
  const Duration slowed = std::min(timeout, NextHopSearch::kernels_patience) * device_.settings().dilation;
  timeout = std::max(timeout, std::min(slowed, NextHopSearch::kernels_patience));
  require_own(local_.address);
  source_ = device_.addresses().source_for(destination);
  return {device_.addresses(), destination, timeout};
}

bool CmRoute::continue_search() {
  const std::optional<MacAddress> found = search_->look();
  if (!found) return false;
  next_hop_ = *found;
  if (!local_.address.is_host()) {
    port_.narrow_to(source_);
    local_.address = source_;
  }
  search_.reset();
  show_both_ends();
  return true;
}

void CmRoute::resolve_path(std::uint8_t traffic_class) {
  record_.mtu = mtu_code_for(device_.settings().reliability.mtu);
  record_.traffic_class = device_.addresses().traffic_class_for(traffic_class).bits;
  record_.flow_label = htobe32((local_.port * 31U + remote_.port) & Ipv6Header::flow_label_mask);  // as in Linux
  show_path();
}

void CmRoute::take_request(const cm::Message& request, const roce::Path& way_back, std::uint16_t port,
                           std::uint8_t usual_traffic_class) {
  local_ = {way_back.source, port};
  remote_ = {way_back.destination, header<cm::IpHeader>(request.private_data.data()).source_port};
  next_hop_ = way_back.destination_mac;
  const auto own_mtu = static_cast<std::uint8_t>(mtu_code_for(device_.settings().reliability.mtu));
  record_.mtu = id_.qp_type == IBV_QPT_RC ? request.mtu_code : own_mtu;
  record_.traffic_class = request.traffic_class != 0 ? request.traffic_class : usual_traffic_class;
  record_.flow_label = htobe32(request.flow_label);
  show_both_ends();
  show_path();
}

void CmRoute::attach_to_device() {
  id_.verbs = device_.manager().context();
  id_.port_num = the_port;
  if (id_.pd == nullptr) id_.pd = device_.manager().domain();
}

void CmRoute::show_local() {
  rdma_addr& shown = id_.route.addr;
  local_.write(shown.src_storage);
  store(shown.addr.ibaddr.sgid.raw, gid_of(local_.address));
  shown.addr.ibaddr.pkey = roce::default_partition;
}

void CmRoute::show_both_ends() {
  attach_to_device();
  show_local();
  remote_.write(id_.route.addr.dst_storage);
  store(id_.route.addr.addr.ibaddr.dgid.raw, gid_of(remote_.address));
}

void CmRoute::show_path() {
  record_.sgid = id_.route.addr.addr.ibaddr.sgid;
  record_.dgid = id_.route.addr.addr.ibaddr.dgid;
  record_.hop_limit = default_hop_limit;
  record_.pkey = roce::default_partition;
  record_.reversible = record_.numb_path = 1;
  id_.route.path_rec = &record_;
  id_.route.num_paths = 1;
}

}  // namespace weft::verbs
