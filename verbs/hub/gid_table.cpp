#include "verbs/hub/gid_table.hpp"

#include <algorithm>

namespace weft::verbs {
namespace {

constexpr Ipv6Octets mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr std::size_t ipv4_at = 12;

void fill_table(GidTable& table, std::vector<IpAddress> present) {
  for (std::optional<IpAddress>& entry : table) {
    if (entry && std::ranges::count(present, *entry) == 0) entry.reset();
  }
  std::ranges::stable_sort(present, {},
                           [](const IpAddress& own) { return std::pair{own.is_ipv6_link_local(), own.family()}; });
  for (const IpAddress& address : present) {
    const auto empty = std::ranges::find(table, std::optional<IpAddress>{});
    if (empty != table.end() && std::ranges::count(table, std::optional{address}) == 0) *empty = address;
    table[1] = table[3] = table[0];
  }
}

}  // namespace

Ipv6Octets gid_of(const IpAddress& address) {
  Ipv6Octets gid = mapped_prefix;
  std::ranges::copy_backward(address.octets(), gid.end());
  return gid;
}

IpAddress address_of(const Ipv6Octets& gid) {
  if (!std::equal(gid.begin(), gid.begin() + ipv4_at, mapped_prefix.begin())) return gid;
  return load<Ipv4Octets>(&gid[ipv4_at]);
}

AddressWatch::AddressWatch(unsigned interface, Netlink changes, Netlink kernel)
    : interface_{interface}, changes_{std::move(changes)}, kernel_{std::move(kernel)} {
  changes_.subscribe(Netlink::Changes::addresses);
}

bool AddressWatch::update(GidTable& table) {
  is_stale_ |= changes_.drain();
  if (!is_stale_) return false;
  const GidTable before = table;
  try {
    fill_table(table, kernel_.addresses(interface_));
    is_stale_ = false;
  } catch (const std::system_error&) {
    is_stale_ = true;  // the next call asks again
  }
  return table != before;
}

}  // namespace weft::verbs
