#include "transport/roce/icrc.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>

#include "transport/roce/headers.hpp"

namespace weft::roce {

std::uint32_t icrc_of(IpView ip) {
  constexpr std::size_t link_header_size = 8;  // InfiniBand's, which RoCE replaces with ones (annex A17.3.3)
  constexpr std::size_t longest_ipv4_header = 60;
  std::array<std::uint8_t, link_header_size + longest_ipv4_header + sizeof(UdpHeader) + sizeof(Bth)> masked{};
  const std::size_t headers_size = ip.header_size() + sizeof(UdpHeader) + sizeof(Bth);
  std::uint8_t* const copy = std::fill_n(masked.data(), link_header_size, 0xff);
  std::copy_n(ip.bytes().data(), headers_size, copy);

  if (ip.is_ipv4()) {
    auto& ipv4 = header<Ipv4Header>(copy);
    ipv4.traffic_class.bits = 0xff;
    ipv4.ttl = 0xff;
    ipv4.checksum = 0xffff;
  } else {
    auto& ipv6 = header<Ipv6Header>(copy);
    ipv6.first_word = ipv6.first_word | 0x0fff'ffffU;
    ipv6.hop_limit = 0xff;
  }
  header<UdpHeader>(copy + ip.header_size()).checksum = 0xffff;
  auto& bth = header<Bth>(copy + ip.header_size() + sizeof(UdpHeader));
  bth.qp_word = bth.qp_word | 0xff00'0000U;

  const ByteView rest = ip.bytes().subspan(headers_size, ip.total_size() - headers_size - icrc_size);
  return crc32_gzip_refl(crc32_gzip_refl(0, masked.data(), link_header_size + headers_size), rest.data(), rest.size());
}

bool icrc_is_valid(IpView ip) { return load<std::uint32_t>(ip.bytes().last(icrc_size).data()) == icrc_of(ip); }

}  // namespace weft::roce
