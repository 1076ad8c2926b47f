#pragma once

#include "config/plan.hpp"
#include "control/bgp/network.hpp"
#include "switch/own_stack.hpp"

namespace weft {

/// Decides where each BGP peer's sockets live, and opens them there. They are in the switch's own stack, unless the
/// peer is beside the machine or its source address is the machine's.
class BgpBindings {
 public:
  /// The stack, link and address that a peer's sockets are bound to.
  struct Binding {
    bool is_own = false;              // whether the sockets are in the switch's own stack, and not the machine's
    std::optional<InterfaceId> link;  // the interface of a link-local peer
    IpAddress local;                  // the address to listen at
    auto operator<=>(const Binding&) const = default;
  };

  /// Binds the plan's peers, and fits the own stack to them. Throws InputError.
  void configure(const SwitchPlan& plan);

  const Binding& of(bgp::PeerId peer) const { return bindings_[peer]; }
  /// The address to dial a peer from, or nothing if the kernel chooses.
  std::optional<IpAddress> source_for(bgp::PeerId peer, const SwitchPlan& plan) const;
  /// The scope id that a link-local address needs on this binding.
  unsigned scope_of(const Binding& binding) const;
  /// A socket in the binding's stack, with the options that BGP wants. Throws std::system_error.
  FileDescriptor open_socket(const Binding& binding) const;

  /// Null until a peer has needed the switch's own stack.
  const OwnStack* own_stack() const { return own_stack_ ? &*own_stack_ : nullptr; }

 private:
  Binding choose(const bgp::PeerSettings& peer, const std::vector<IpPrefix>& beside_machine) const;

  std::vector<Binding> bindings_;  // by PeerId
  std::vector<IpAddress> own_addresses_;
  std::optional<OwnStack> own_stack_;
};

/// Gives a socket the peer's TCP MD5 key, if the peer has a password. Throws InputError.
void set_password(int socket, const bgp::PeerSettings& peer);

}  // namespace weft
