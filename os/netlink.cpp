#include "os/netlink.hpp"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>

#include <map>

namespace weft {
namespace {

std::uint8_t domain_of(const IpAddress& address) { return address.is_ipv4() ? AF_INET : AF_INET6; }

/// A message under construction, whose fixed part is a `Fixed`.
template <typename Fixed>
class Request {
 public:
  explicit Request(std::uint16_t type, std::uint16_t flags = NLM_F_ACK)
      : header_{mnl_nlmsg_put_header(bytes_.data())},
        fixed_{static_cast<Fixed*>(mnl_nlmsg_put_extra_header(header_, sizeof(Fixed)))} {
    header_->nlmsg_type = type;
    header_->nlmsg_flags = NLM_F_REQUEST | flags;
  }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  nlmsghdr& operator*() { return *header_; }
  Fixed* operator->() { return fixed_; }
  void put(std::uint16_t type, ByteView value) { mnl_attr_put(header_, type, value.size(), value.data()); }

 private:
  alignas(nlmsghdr) std::array<char, 256> bytes_{};
  nlmsghdr* header_;
  Fixed* fixed_;
};

template <typename Fixed>
class Response {
 public:
  explicit Response(const nlmsghdr& header) : fixed_{load<Fixed>(mnl_nlmsg_get_payload(&header))} {
    const auto keep = [](const nlattr* attribute, void* self) {
      const auto* start = static_cast<const std::uint8_t*>(mnl_attr_get_payload(attribute));
      static_cast<Response*>(self)->values_[mnl_attr_get_type(attribute)] = {start,
                                                                             mnl_attr_get_payload_len(attribute)};
      return MNL_CB_OK;
    };
    mnl_attr_parse(&header, sizeof(Fixed), keep, this);
  }

  const Fixed* operator->() const { return &fixed_; }

  /// The start of an attribute that is long enough.
  template <typename Value>
  std::optional<Value> get(std::uint16_t type) const {
    const auto found = values_.find(type);
    if (found == values_.end() || found->second.size() < sizeof(Value)) return {};
    return load<Value>(found->second.data());
  }

  std::optional<IpAddress> address(std::uint16_t type) const {
    if (const auto ipv6 = get<Ipv6Octets>(type)) return *ipv6;
    return get<Ipv4Octets>(type);
  }

 private:
  Fixed fixed_;
  std::map<std::uint16_t, ByteView> values_;
};

}  // namespace

FileDescriptor Netlink::open_socket() {
  return FileDescriptor{checked(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket")};
}

int Netlink::exchange(nlmsghdr& request, const std::function<void(const nlmsghdr&)>& visit) {
  if (send(socket_.get(), &request, request.nlmsg_len, 0) < 0) return errno;
  const auto show = [](const nlmsghdr* response, void* visitor) {
    (*static_cast<const std::function<void(const nlmsghdr&)>*>(visitor))(*response);
    return MNL_CB_OK;
  };
  std::vector<char> buffer(32'768);
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_.get(), buffer.data(), buffer.size(), 0));
    if (size < 0) return errno;
    void* const visitor = const_cast<std::function<void(const nlmsghdr&)>*>(&visit);
    const int result = mnl_cb_run(buffer.data(), static_cast<std::size_t>(size), 0, 0, show, visitor);
    if (result != MNL_CB_OK) return result == MNL_CB_STOP ? 0 : errno;
  }
}

void Netlink::change(nlmsghdr& request, const std::string& action) {
  const int error = exchange(request, [](const nlmsghdr& /*response*/) {});
  if (error != 0) throw std::system_error{error, std::generic_category(), "cannot " + action};
}

std::optional<Netlink::Link> Netlink::link(unsigned interface) {
  Request<ifinfomsg> request{RTM_GETLINK};
  request->ifi_index = static_cast<int>(interface);
  std::optional<Link> found;
  exchange(*request, [&](const nlmsghdr& header) {
    const Response<ifinfomsg> response{header};
    // The counters up to tx_dropped, which every kernel has.
    const auto counters = response.get<std::array<std::uint64_t, 8>>(IFLA_STATS64);
    found = {response.get<MacAddress>(IFLA_ADDRESS).value_or(MacAddress{}), response->ifi_type == ARPHRD_ETHER,
             (response->ifi_flags & IFF_RUNNING) != 0, response.get<std::uint32_t>(IFLA_MTU).value_or(0),
             counters ? counters->back() : 0};
  });
  return found;
}

std::vector<IpAddress> Netlink::addresses(unsigned interface) {
  Request<ifaddrmsg> request{RTM_GETADDR, NLM_F_DUMP};
  std::vector<IpAddress> found;
  const auto keep = [&](const nlmsghdr& header) {
    const Response<ifaddrmsg> response{header};
    const std::optional<IpAddress> address =
        response.address(response->ifa_family == AF_INET ? IFA_LOCAL : IFA_ADDRESS);
    if (address && response->ifa_index == interface) found.push_back(*address);
  };
  // A change during a dump interrupts it, and leaves the rest of it in the socket.
  constexpr int max_tries = 16;
  int error = EINTR;
  for (int tries = 0; error == EINTR && tries < max_tries; ++tries) {
    drain();
    found.clear();
    error = exchange(*request, keep);
  }
  if (error != 0) throw std::system_error{error, std::generic_category(), "cannot list an interface's addresses"};
  return found;
}

void Netlink::subscribe(Changes changes) {
  constexpr std::uint32_t address_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR;
  const sockaddr_nl groups{AF_NETLINK, 0, 0, changes == Changes::links ? RTMGRP_LINK : address_groups};
  checked(bind(fd(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups), "subscribe to changes");
}

bool Netlink::drain() {
  bool any = false;
  // ENOBUFS stands for messages that did not fit.
  for (char first = 0; recv(socket_.get(), &first, 1, MSG_DONTWAIT) > 0 || errno == ENOBUFS;) any = true;
  return any;
}

std::optional<Netlink::Route> Netlink::route_to(const IpAddress& destination, unsigned interface) {
  Request<rtmsg> request{RTM_GETROUTE};
  request->rtm_family = domain_of(destination);
  request->rtm_dst_len = static_cast<std::uint8_t>(destination.bit_count());
  request.put(RTA_DST, destination.octets());
  if (interface != 0) request.put(RTA_OIF, bytes_of(interface));
  std::optional<Route> found;
  exchange(*request, [&](const nlmsghdr& header) {
    const Response<rtmsg> response{header};
    found = {response.address(RTA_GATEWAY), response.address(RTA_PREFSRC)};
  });
  return found;
}

std::optional<MacAddress> Netlink::neighbor(unsigned interface, const IpAddress& address) {
  Request<ndmsg> request{RTM_GETNEIGH};
  request->ndm_family = domain_of(address);
  request->ndm_ifindex = static_cast<int>(interface);
  request.put(NDA_DST, address.octets());
  std::optional<MacAddress> found;
  exchange(*request, [&](const nlmsghdr& header) { found = Response<ndmsg>{header}.get<MacAddress>(NDA_LLADDR); });
  return found;
}

void Netlink::solicit(unsigned interface, const IpAddress& address) {
  Request<ndmsg> request{RTM_NEWNEIGH, NLM_F_ACK | NLM_F_CREATE};
  request->ndm_family = domain_of(address);
  request->ndm_ifindex = static_cast<int>(interface);
  request->ndm_flags = NTF_USE;
  request.put(NDA_DST, address.octets());
  change(*request, "look for " + to_text(address));
}

void Netlink::set_link_attribute(unsigned interface, std::uint16_t attribute, ByteView value, const std::string& what) {
  Request<ifinfomsg> request{RTM_SETLINK};
  request->ifi_index = static_cast<int>(interface);
  request.put(attribute, value);
  change(*request, "set an interface's " + what);
}

void Netlink::set_mac(unsigned interface, MacAddress mac) {
  set_link_attribute(interface, IFLA_ADDRESS, mac.octets, "address");
}

void Netlink::set_mtu(unsigned interface, std::size_t mtu) {
  set_link_attribute(interface, IFLA_MTU, bytes_of(static_cast<std::uint32_t>(mtu)), "MTU");
}

void Netlink::set_queue_length(unsigned interface, std::uint32_t frames) {
  set_link_attribute(interface, IFLA_TXQLEN, bytes_of(frames), "queue length");
}

void Netlink::disable_link_local_address(unsigned interface) {
  Request<ifinfomsg> request{RTM_SETLINK};
  request->ifi_index = static_cast<int>(interface);
  nlattr* const families = mnl_attr_nest_start(&*request, IFLA_AF_SPEC);
  nlattr* const ipv6 = mnl_attr_nest_start(&*request, AF_INET6);
  mnl_attr_put_u8(&*request, IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_NONE);
  mnl_attr_nest_end(&*request, ipv6);
  mnl_attr_nest_end(&*request, families);
  exchange(*request, [](const nlmsghdr& /*response*/) {});  // it fails only where there is no IPv6
}

void Netlink::set_up(unsigned interface) {
  Request<ifinfomsg> request{RTM_SETLINK};
  request->ifi_index = static_cast<int>(interface);
  request->ifi_flags = request->ifi_change = IFF_UP;
  change(*request, "set an interface up");
}

void Netlink::change_address(std::uint16_t type, unsigned interface, const IpPrefix& address) {
  const bool adds = type == RTM_NEWADDR;
  Request<ifaddrmsg> request{type, static_cast<std::uint16_t>(NLM_F_ACK | (adds ? NLM_F_CREATE : 0))};
  request->ifa_family = domain_of(address.address);
  request->ifa_prefixlen = static_cast<std::uint8_t>(address.length);
  request->ifa_flags = address.address.is_ipv4() ? 0 : IFA_F_NODAD;
  request->ifa_index = interface;
  request.put(IFA_LOCAL, address.address.octets());
  change(*request, (adds ? "take the address " : "give up the address ") + to_text(address));
}

void Netlink::add_address(unsigned interface, const IpPrefix& address) {
  change_address(RTM_NEWADDR, interface, address);
}

void Netlink::remove_address(unsigned interface, const IpPrefix& address) {
  change_address(RTM_DELADDR, interface, address);
}

void Netlink::set_default_route(Family family, unsigned interface, const std::optional<IpAddress>& gateway) {
  Request<rtmsg> request{RTM_NEWROUTE, NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE};
  request->rtm_family = family == Family::ipv4 ? AF_INET : AF_INET6;
  request->rtm_table = RT_TABLE_MAIN;
  request->rtm_protocol = RTPROT_STATIC;
  request->rtm_scope = gateway ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK;
  request->rtm_type = RTN_UNICAST;
  request.put(RTA_OIF, bytes_of(interface));
  if (gateway) request.put(RTA_GATEWAY, gateway->octets());
  change(*request, gateway ? "add a route by " + to_text(*gateway) : "add a route");
}

}  // namespace weft
