#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <set>

#include "control/evpn/imported_route.hpp"
#include "control/fdb.hpp"

namespace weft::evpn {

/// An IP address in a VLAN.
struct Host {
  IpAddress address;
  VlanId vlan = no_vlan;
  auto operator<=>(const Host&) const = default;
};

struct Binding {
  MacAddress mac{};
  std::optional<bool> is_router{};  // unknown until an IPv6 host has said
  bool operator==(const Binding&) const = default;
};

/// The MAC/IP table: which MAC address each IP address has, by ARP snooping on this switch's ports and by other VTEPs'
/// routes.
class MacIpTable {
 public:
  static constexpr Quota local_quota{1 << 18, 1 << 16};  // local bindings, shared among the VLANs
  static constexpr std::size_t max_per_mac = 1024;

  class Listener {
   public:
    virtual ~Listener() = default;
    /// A local binding has come or gone.
    virtual void on_bound(const Host& host, const Binding& binding, bool bound) = 0;
    virtual void on_refused() = 0;
    /// Asks a quiet host whether it is still there.
    virtual void probe(const Host& host, MacAddress mac) = 0;
  };

  struct LocalBinding {
    Host host;
    Binding binding;
    Time time;
  };

  /// The listener must outlive it.
  MacIpTable(const Layout& layout, Listener& listener)
      : ageing_{layout.ageing}, vlans_{layout.vlans.size()}, listener_{listener} {}

  /// Adds or refreshes a local binding. Returns whether it is new or has changed.
  bool learn(const Host& host, const Binding& binding, Time now);
  void forget(const Host& host);
  /// Has a local host probed at once.
  void probe_now(const Host& host);
  void set_imported(const Host& host, ImportedRoute route) { evpn::set_imported(remote_, host, std::move(route)); }

  const Binding* local(const Host& host) const;
  const ImportedRoute* remote(const Host& host) const;
  /// The local bindings, as learn() would take them again.
  std::vector<LocalBinding> all_local() const;
  std::vector<IpAddress> addresses_of(MacKey key) const;

  void advance(Time now);
  Time next_deadline() const { return timers_.empty() ? never : timers_.begin()->first; }

 private:
  struct Local {
    Binding binding;
    Time probe_at{};
    unsigned probes = 0;
  };
  struct HostHash {
    std::size_t operator()(const Host& host) const noexcept { return host.address.hash(host.vlan); }
  };

  /// How long a host may be quiet before it is probed. Its reply also keeps its MAC address from ageing, so the probes
  /// must be over by then.
  Duration time_to_probe() const { return 3 * ageing_ / 4; }
  void schedule(const Host& host, Local& local, Time when);

  Duration ageing_;
  std::size_t vlans_;
  Listener& listener_;
  Holdings holdings_{local_quota};
  std::map<Host, Local> local_;
  std::map<MacKey, std::set<IpAddress>> by_mac_;
  std::set<std::pair<Time, Host>> timers_;
  boost::unordered_flat_map<Host, ImportedRoutes, HostHash> remote_;
};

}  // namespace weft::evpn
