#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <set>

#include "control/evpn/claims.hpp"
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
  std::optional<bool> is_router{};  // once an IPv6 host has said
  bool operator==(const Binding&) const = default;
};

/// Which MAC address each IP address has: as overheard on this switch's ports, and as other VTEPs say.
class MacIpTable {
 public:
  static constexpr Quota local_quota{1 << 18, 1 << 16};  // among the VLANs
  static constexpr std::size_t max_for_one_mac = 1024;

  class Listener {
   public:
    virtual ~Listener() = default;
    /// A local binding has come or gone.
    virtual void on_bound(const Host& host, const Binding& binding, bool bound) = 0;
    virtual void on_refused() = 0;
    /// Asks a quiet host whether it is still there.
    virtual void probe(const Host& host, MacAddress mac) = 0;
  };

  struct Heard {
    Host host;
    Binding binding;
    Time time;
  };

  /// The listener must outlive it.
  MacIpTable(const Layout& layout, Listener& listener)
      : ageing_{layout.ageing}, vlans_{layout.vlans.size()}, listener_{listener} {}

  /// Returns whether that is news.
  bool learn(const Host& host, const Binding& binding, Time now);
  void forget(const Host& host);
  /// Has a local host probed at once.
  void doubt(const Host& host);
  void set_claim(const Host& host, Claim claim) { evpn::set_claim(remote_, host, std::move(claim)); }

  const Binding* local(const Host& host) const;
  const Claim* remote(const Host& host) const;
  /// The local ones, as learn() would take them again.
  std::vector<Heard> all_local() const;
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

  /// The answer also keeps its MAC address from ageing, so the probes must be over by then.
  Duration time_to_probe() const { return 3 * ageing_ / 4; }
  void schedule(const Host& host, Local& local, Time when);

  Duration ageing_;
  std::size_t vlans_;
  Listener& listener_;
  Holdings holdings_{local_quota};
  std::map<Host, Local> local_;
  std::map<MacKey, std::set<IpAddress>> by_mac_;
  std::set<std::pair<Time, Host>> timers_;
  boost::unordered_flat_map<Host, Claims, HostHash> remote_;
};

}  // namespace weft::evpn
