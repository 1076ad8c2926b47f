// Protection domains, and the regions and address handles in them.

#include "verbs/abi/calls.hpp"
#include "verbs/device/next_hop.hpp"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace weft::verbs {
namespace {

Regions::Grant grant_for(const ibv_pd* domain, std::uintptr_t start, std::size_t length, std::uint64_t iova,
                         unsigned access) {
  constexpr unsigned changing = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  constexpr unsigned known = changing | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND |
                             IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE;
  require((access & IBV_ACCESS_ON_DEMAND) == 0, EOPNOTSUPP);
  require((access & ~known) == 0 && ((access & changing) == 0 || (access & IBV_ACCESS_LOCAL_WRITE) != 0));
  return {domain, start, length, (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova, access};
}

/// What lies in front of a received datagram is its IPv6 header, or ends with its IPv4 header.
IpView header_before(ibv_grh& area) {
  const ByteSpan bytes{reinterpret_cast<std::uint8_t*>(&area), sizeof area};
  const IpView ipv4 = IpView::at(bytes.last(sizeof(Ipv4Header)), ether_type::ipv4);
  if (ipv4 && ipv4.header_size() == sizeof(Ipv4Header) && ipv4.checksum_is_valid()) return ipv4;
  return IpView::at(bytes, ether_type::ipv6);
}

}  // namespace
}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return null_on_error(locking(context, [&](Context& own) { return own.domains.make(context); }));
}

int ibv_dealloc_pd(ibv_pd* pd) { return destroy(pd->context, &Context::domains, *static_cast<Domain*>(pd)); }

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
  return null_on_error(locking(pd->context, [&](Context& own) {
    return own.regions.make(*static_cast<Domain*>(pd),
                            grant_for(pd, reinterpret_cast<std::uintptr_t>(addr), length, iova, access));
  }));
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, static_cast<unsigned>(access));
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr), access);
}

int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, std::size_t length, int access) {
  const int error = error_of(locking(mr->context, [&](Context& own) {
    auto& region = *static_cast<Region*>(mr);
    require(!own.device.windows().has_bound_to(mr->lkey), EBUSY);
    require(flags != 0 && (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) == 0);
    ibv_pd* const domain = (flags & IBV_REREG_MR_CHANGE_PD) != 0 ? pd : mr->pd;
    require(domain != nullptr && domain->context == mr->context);
    Regions::Grant wanted = region.grant;
    if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) wanted.access = static_cast<unsigned>(access);
    if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
      wanted.iova = wanted.start = reinterpret_cast<std::uintptr_t>(addr);
      wanted.length = length;
    }
    wanted = grant_for(domain, wanted.start, wanted.length, wanted.iova, wanted.access);
    Regions::of_process().replace(mr->lkey, wanted);
    region.show(*static_cast<Domain*>(domain), wanted);
  }));
  return error == 0 ? 0 : IBV_REREG_MR_ERR_INPUT;
}

int ibv_dereg_mr(ibv_mr* mr) { return destroy(mr->context, &Context::regions, *static_cast<Region*>(mr)); }

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  return null_on_error([&] {
    const Addresses addresses = addresses_of(pd->context);
    addresses.check(*attr);
    const weft::roce::Path path = addresses.path_for(*attr, next_hop_to(addresses, address_of(attr->grh.dgid)));
    return locking(pd->context,
                   [&](Context& own) { return own.address_handles.make(*static_cast<Domain*>(pd), path); })();
  });
}

int ibv_destroy_ah(ibv_ah* ah) {
  return destroy(ah->context, &Context::address_handles, *static_cast<AddressHandle*>(ah));
}

int ibv_init_ah_from_wc(ibv_context* context, std::uint8_t port_num, ibv_wc* wc, ibv_grh* grh, ibv_ah_attr* ah_attr) {
  return minus_one_on_error([&] {
    require((wc->wc_flags & IBV_WC_GRH) != 0);
    const weft::IpView ip = header_before(*grh);
    require(static_cast<bool>(ip));
    const std::optional<std::uint8_t> index = addresses_of(context).index_of(ip.destination());
    require(index.has_value(), ENOENT);
    *ah_attr = {};
    ah_attr->grh = {std::bit_cast<ibv_gid>(gid_of(ip.source())), 0, *index, weft::default_hop_limit,
                    ip.traffic_class().with(weft::Ecn::not_ect).bits};
    ah_attr->is_global = 1;
    ah_attr->port_num = port_num;
  });
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, std::uint8_t port_num) {
  ibv_ah_attr address{};
  return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &address) == 0 ? ibv_create_ah(pd, &address) : nullptr;
}

int ibv_resolve_eth_l2_from_gid(ibv_context* context, ibv_ah_attr* attr, std::uint8_t eth_mac[ETHERNET_LL_SIZE],
                                std::uint16_t* vid) {
  if (vid != nullptr) *vid = UINT16_MAX;  // no VLAN
  return -error_of([&] { weft::store(eth_mac, next_hop_to(addresses_of(context), address_of(attr->grh.dgid))); });
}
}
