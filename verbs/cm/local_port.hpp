#pragma once

#include <optional>
#include <vector>

#include "base/random.hpp"
#include "verbs/cm/bindings.hpp"
#include "verbs/device/addresses.hpp"

namespace weft::verbs {

/// One id's port: the options that say who may share it, its binding, and the names by which the hub finds a listener.
class LocalPort {
 public:
  /// The bindings must outlive the port.
  explicit LocalPort(Bindings& bindings) : bindings_{bindings} {}
  LocalPort(const LocalPort&) = delete;
  LocalPort& operator=(const LocalPort&) = delete;
  ~LocalPort();

  void set_reusable(bool reusable);
  void set_one_family(bool one_family);

  /// Returns the port, and chooses one when the address has the port 0.
  std::uint16_t bind(std::uint16_t space, const SocketAddress& address, Random& random);
  /// Narrows a wildcard binding to the source address that a route has given it.
  void narrow_to(const IpAddress& address);
  /// A listener shares its address with nobody, whatever it allowed before.
  void listen();

  /// Whether a request to that address is for this listener.
  bool hears(const IpAddress& destination) const;
  void close_inherited() { claims_.clear(); }

 private:
  void change_to(const Binding& wanted);

  Bindings& bindings_;
  Binding binding_;
  bool is_bound_ = false;
  bool has_family_option_ = false;
  std::vector<FileDescriptor> claims_;
};

}  // namespace weft::verbs
