#include "os/netlink.hpp"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>

#include <map>

namespace weft::verbs {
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
class Answer {
 public:
  explicit Answer(const nlmsghdr& header) : fixed_{load<Fixed>(mnl_nlmsg_get_payload(&header))} {
    const auto keep = [](const nlattr* attribute, void* self) {
      const auto* start = static_cast<const std::uint8_t*>(mnl_attr_get_payload(attribute));
      static_cast<Answer*>(self)->values_[mnl_attr_get_type(attribute)] = {start, mnl_attr_get_payload_len(attribute)};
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

int Netlink::ask(nlmsghdr& request, const std::function<void(const nlmsghdr&)>& visit) {
  if (send(socket_.get(), &request, request.nlmsg_len, 0) < 0) return errno;
  const auto show = [](const nlmsghdr* answer, void* visitor) {
    (*static_cast<const std::function<void(const nlmsghdr&)>*>(visitor))(*answer);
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
  const int error = ask(request, [](const nlmsghdr& /*answer*/) {});
  if (error != 0) throw std::system_error{error, std::generic_category(), "cannot " + action};
}

std::optional<Netlink::Link> Netlink::link(unsigned interface) {
  Request<ifinfomsg> request{RTM_GETLINK};
  request->ifi_index = static_cast<int>(interface);
  std::optional<Link> found;
  ask(*request, [&](const nlmsghdr& header) {
    const Answer<ifinfomsg> answer{header};
    // The counters up to tx_dropped, which every kernel has.
    const auto counters = answer.get<std::array<std::uint64_t, 8>>(IFLA_STATS64);
    found = {answer.get<MacAddress>(IFLA_ADDRESS).value_or(MacAddress{}), answer->ifi_type == ARPHRD_ETHER,
             (answer->ifi_flags & IFF_RUNNING) != 0, answer.get<std::uint32_t>(IFLA_MTU).value_or(0),
             counters ? counters->back() : 0};
  });
  return found;
}

std::vector<IpAddress> Netlink::addresses(unsigned interface) {
  Request<ifaddrmsg> request{RTM_GETADDR, NLM_F_DUMP};
  std::vector<IpAddress> found;
  const auto keep = [&](const nlmsghdr& header) {
    const Answer<ifaddrmsg> answer{header};
    const std::optional<IpAddress> address = answer.address(answer->ifa_family == AF_INET ? IFA_LOCAL : IFA_ADDRESS);
    if (address && answer->ifa_index == interface) found.push_back(*address);
  };
  // A change during a dump interrupts it, and leaves the rest of it in the socket.
  constexpr int max_tries = 16;
  int error = EINTR;
  for (int tries = 0; error == EINTR && tries < max_tries; ++tries) {
    drain();
    found.clear();
    error = ask(*request, keep);
  }
  if (error != 0) throw std::system_error{error, std::generic_category(), "cannot list an interface's addresses"};
  return found;
}

void Netlink::subscribe_to_addresses() {
  const sockaddr_nl groups{AF_NETLINK, 0, 0, RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
  checked(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups), "subscribe to addresses");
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
  ask(*request, [&](const nlmsghdr& header) {
    const Answer<rtmsg> answer{header};
    found = {answer.address(RTA_GATEWAY), answer.address(RTA_PREFSRC)};
  });
  return found;
}

std::optional<MacAddress> Netlink::neighbor(unsigned interface, const IpAddress& address) {
  Request<ndmsg> request{RTM_GETNEIGH};
  request->ndm_family = domain_of(address);
  request->ndm_ifindex = static_cast<int>(interface);
  request.put(NDA_DST, address.octets());
  std::optional<MacAddress> found;
  ask(*request, [&](const nlmsghdr& header) { found = Answer<ndmsg>{header}.get<MacAddress>(NDA_LLADDR); });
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

void Netlink::configure(unsigned interface, MacAddress mac, std::uint32_t mtu, std::uint32_t queue_length) {
  Request<ifinfomsg> request{RTM_SETLINK};
  request->ifi_index = static_cast<int>(interface);
  request.put(IFLA_ADDRESS, mac.octets);
  request.put(IFLA_MTU, bytes_of(mtu));
  request.put(IFLA_TXQLEN, bytes_of(queue_length));
  change(*request, "configure an interface");

  Request<ifinfomsg> quiet{RTM_SETLINK};
  quiet->ifi_index = static_cast<int>(interface);
  nlattr* const families = mnl_attr_nest_start(&*quiet, IFLA_AF_SPEC);
  nlattr* const ipv6 = mnl_attr_nest_start(&*quiet, AF_INET6);
  mnl_attr_put_u8(&*quiet, IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_NONE);
  mnl_attr_nest_end(&*quiet, ipv6);
  mnl_attr_nest_end(&*quiet, families);
  ask(*quiet, [](const nlmsghdr& /*answer*/) {});  // it fails only where there is no IPv6
}

void Netlink::set_up(unsigned interface) {
  Request<ifinfomsg> request{RTM_SETLINK};
  request->ifi_index = static_cast<int>(interface);
  request->ifi_flags = request->ifi_change = IFF_UP;
  change(*request, "set an interface up");
}

void Netlink::add_address(unsigned interface, const IpPrefix& address) {
  Request<ifaddrmsg> request{RTM_NEWADDR, NLM_F_ACK | NLM_F_CREATE};
  request->ifa_family = domain_of(address.address);
  request->ifa_prefixlen = static_cast<std::uint8_t>(address.length);
  request->ifa_flags = address.address.is_ipv4() ? 0 : IFA_F_NODAD;
  request->ifa_index = interface;
  request.put(IFA_LOCAL, address.address.octets());
  change(*request, "take the address " + to_text(address));
}

void Netlink::add_default_route(const IpAddress& gateway) {
  Request<rtmsg> request{RTM_NEWROUTE, NLM_F_ACK | NLM_F_CREATE};
  request->rtm_family = domain_of(gateway);
  request->rtm_table = RT_TABLE_MAIN;
  request->rtm_protocol = RTPROT_STATIC;
  request->rtm_type = RTN_UNICAST;
  request.put(RTA_GATEWAY, gateway.octets());
  change(*request, "add a route by " + to_text(gateway));
}

}  // namespace weft::verbs
