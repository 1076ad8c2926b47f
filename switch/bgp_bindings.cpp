#include "switch/bgp_bindings.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "base/input_error.hpp"
#include "os/interfaces.hpp"
#include "os/tcp_socket.hpp"

namespace weft {
namespace {

Family family_of(const bgp::PeerSettings& peer) { return peer.address ? peer.address->family() : Family::ipv6; }

}  // namespace

void BgpBindings::configure(const SwitchPlan& plan) {
  own_addresses_ = own_addresses(plan.layout);
  bindings_.clear();
  std::vector<InterfaceId> links;
  if (plan.config.bgp && !plan.config.bgp->peers.empty()) {
    const std::vector<IpPrefix> beside_machine = machine_subnets();
    for (const bgp::PeerSettings& peer : plan.config.bgp->peers) {
      const Binding& binding = bindings_.emplace_back(peer.is_vacant() ? Binding{} : choose(peer, beside_machine));
      if (binding.link) links.push_back(*binding.link);
    }
  }
  if (!own_stack_ && std::ranges::any_of(bindings_, &Binding::is_own)) own_stack_.emplace();
  if (own_stack_) own_stack_->configure(plan.layout, links);
}

BgpBindings::Binding BgpBindings::choose(const bgp::PeerSettings& peer,
                                         const std::vector<IpPrefix>& beside_machine) const {
  const IpAddress anywhere = family_of(peer) == Family::ipv4 ? IpAddress{} : IpAddress{Ipv6Octets{}};
  if (peer.is_link_local()) return {true, peer.interface, anywhere};
  const auto has_peer = [&](const IpPrefix& subnet) { return subnet.contains(*peer.address); };
  const bool is_own =
      peer.source ? std::ranges::count(own_addresses_, *peer.source) > 0
                  : peer.interface || (peer.address->is_host() && std::ranges::none_of(beside_machine, has_peer));
  return {is_own, {}, is_own ? anywhere : peer.source.value_or(anywhere)};
}

std::optional<IpAddress> BgpBindings::source_for(bgp::PeerId peer, const SwitchPlan& plan) const {
  const bgp::PeerSettings& settings = plan.config.bgp->peers[peer];
  const Binding& binding = of(peer);
  if (settings.source || !binding.is_own) return settings.source;
  if (binding.link) return plan.layout.interfaces[*binding.link].link_local;
  if (settings.interface) {
    for (const IpPrefix& subnet : plan.layout.interfaces[*settings.interface].addresses) {
      if (subnet.contains(*settings.address)) return subnet.address;
    }
  }
  return first_of(family_of(settings), own_addresses_);
}

unsigned BgpBindings::scope_of(const Binding& binding) const {
  return binding.link ? own_stack_->devices().at(binding.link).index : 0;
}

FileDescriptor BgpBindings::open_socket(const Binding& binding) const {
  constexpr int network_control = 48 << 2;
  const Family family = binding.local.family();
  FileDescriptor socket = binding.is_own ? own_stack_->open_socket(family) : open_tcp_socket(family);
  const int fd = socket.get();
  set_socket_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  set_socket_option(fd, IPPROTO_IP, IP_TOS, network_control);
  if (family == Family::ipv6) {
    set_socket_option(fd, IPPROTO_IPV6, IPV6_TCLASS, network_control);
    set_socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  }
  if (binding.is_own) {
    // A new IPv6 address is tentative for a moment, and could not be bound without IP_FREEBIND.
    set_socket_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
    set_socket_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, static_cast<int>(own_stack_->devices().at(binding.link).index));
  }
  return socket;
}

void set_password(int socket, const bgp::PeerSettings& peer) {
  if (peer.password.empty()) return;
  // An unnumbered peer's key is for any link-local address.
  const IpPrefix addresses = peer.address ? IpPrefix::host(*peer.address) : IpPrefix::parse("fe80::/10");
  if (set_md5_key(socket, addresses, peer.password)) return;
  const std::string cause = std::generic_category().message(errno);
  throw InputError{"peer " + peer.name + " has a password, but this kernel refuses TCP MD5: " + cause};
}

}  // namespace weft
