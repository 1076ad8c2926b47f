#include "tests/fuzz/input.hpp"

#include <cstdlib>
#include <fstream>

#include "net/arp_icmp.hpp"
#include "os/descriptor.hpp"
#include "transport/roce/headers.hpp"
#include "transport/roce/icrc.hpp"
#include "transport/uet/frame.hpp"
#include "vtep/vxlan.hpp"

namespace weft::test::fuzz {
namespace {

using namespace std::chrono_literals;

void mend_frame(ByteSpan frame, unsigned tunnels_left);

void mend_datagram(IpView ip, unsigned tunnels_left) {
  const ByteSpan datagram = ip.payload();
  auto& udp = header<UdpHeader>(datagram.data());
  udp.length = static_cast<std::uint16_t>(datagram.size());
  udp.checksum = 0;
  const std::size_t room = datagram.size() - sizeof(UdpHeader);
  if (udp.destination_port == roce::udp_port && room >= 16) {
    store(datagram.last(4).data(), roce::icrc_of(ip));
  } else if (udp.destination_port == uet::udp_port && room >= uet::crc_size) {
    uet::seal(ip);
  } else if (udp.destination_port == VxlanHeader::udp_port && room >= sizeof(VxlanHeader) && tunnels_left > 0) {
    mend_frame(datagram.last(room - sizeof(VxlanHeader)), tunnels_left - 1);
  }
}

void mend_frame(ByteSpan frame, unsigned tunnels_left) {
  const IpView ip = frame.size() >= ethernet_size ? IpView::in_frame(frame) : IpView{};
  if (!ip || ip.header_size() < sizeof(Ipv4Header) || ip.header_size() > ip.available().size()) return;
  if (!ip.well_formed()) ip.set_total_size(ip.available().size());
  if (ip.is_ipv4()) ip.ipv4().update_checksum();
  const ByteSpan payload = ip.payload();
  if (payload.size() < sizeof(UdpHeader)) return;
  if (ip.protocol() == ip_protocol::udp) return mend_datagram(ip, tunnels_left);
  if (ip.protocol() != ip_protocol::icmp && ip.protocol() != ip_protocol::icmpv6) return;
  auto& field = header<Be16>(&payload[2]);
  field = 0;
  field = (ip.is_ipv4() ? Checksum{} : ip.pseudo_header(ip.protocol(), payload.size())).add(payload).field();
}

}  // namespace

std::uint8_t Input::byte() {
  if (empty()) return 0;
  return static_cast<std::uint8_t>(std::exchange(rest_, rest_.substr(1)).front());
}

std::uint16_t Input::word() {
  const unsigned high = byte();
  return static_cast<std::uint16_t>(high << 8 | byte());
}

Octets Input::rest() {
  const std::string_view all = std::exchange(rest_, {});
  return {all.begin(), all.end()};
}

std::vector<Input> Input::parts(std::size_t max_parts) {
  constexpr std::string_view mark = "<cut>";
  std::vector<Input> found;
  while (!empty() && found.size() < max_parts) {
    const std::size_t end = rest_.find(mark);
    found.emplace_back(rest_.substr(0, end));
    rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + mark.size());
  }
  return found;
}

void mend_checksums(Octets& frame) { mend_frame(frame, 1); }

std::vector<Duration> Meddler::operator()(Octets& frame) {
  constexpr std::size_t within_headers = 128;
  const auto place = [&] { return input_.below(std::min(frame.size(), within_headers)); };
  switch (input_.below(8)) {
    case 1: return {};
    case 2: return {input_.span(1ms)};
    case 3: return {Duration{}, input_.span(1ms)};
    case 4: frame.resize(ethernet_size + input_.word() % 1500); break;
    case 5:
    case 6:
      for (std::size_t changes = 1 + input_.below(4); changes > 0; --changes) {
        const std::size_t at = place();
        frame[at] ^= input_.byte();
      }
      break;
    case 7:
      for (std::size_t at = place(), left = input_.below(64); left > 0 && at < frame.size(); --left)
        frame[at++] = input_.byte();
      break;
    default: return {Duration{}};
  }
  mend_checksums(frame);
  return {Duration{}};
}

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "weft-fuzz-XXXXXX";
  checked(mkdtemp(name.data()) != nullptr ? 0 : -1, "make a folder");
  folder_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::filesystem::path Scratch::write(const std::string& name, const std::string& text) const {
  std::ofstream{folder_ / name, std::ios::binary} << text;
  return folder_ / name;
}

}  // namespace weft::test::fuzz
