#include "pipeline/features/pkey/pkey.hpp"

#include <algorithm>

#include "transport/roce/reliability.hpp"

namespace weft {
namespace {

bool has_permitted_key(const Packet& packet, std::span<const std::uint16_t> keys, auto permits) {
  if (keys.empty()) return true;
  // A first fragment counts as its packet, and one that ends before the key has no permitted one.
  const IpView ip = IpView::in_frame(packet.head());
  if (!ip || ip.protocol() != ip_protocol::udp || (ip.is_ipv4() && (ip.ipv4().fragment & Ipv4Header::offset_mask) != 0))
    return true;
  const auto* udp = header_in<UdpHeader>(ip.available(), ip.header_size());
  if (udp == nullptr || udp->destination_port != roce::udp_port) return true;
  const std::size_t key_end = ip.header_size() + sizeof(UdpHeader) + sizeof(roce::Bth);
  const auto* bth = header_in<roce::Bth>(ip.available(), ip.header_size() + sizeof(UdpHeader));
  if (bth == nullptr || ip.total_size() < key_end) return !ip.is_fragment();
  return std::ranges::any_of(keys, [&](std::uint16_t own) { return permits(own, bth->partition); });
}

class PkeyFilter final : public PortFeature {
 public:
  explicit PkeyFilter(std::vector<std::uint16_t> keys) : keys_{std::move(keys)} {}

  MaybeDrop on_ingress(Frame& frame, Time /*now*/) override {
    return may_enter_by(frame.packet, keys_) ? MaybeDrop{} : Drop::partition_violation;
  }
  MaybeDrop filter_egress(const Packet& packet) const override {
    return may_leave_by(packet, keys_) ? MaybeDrop{} : Drop::partition_violation;
  }

 private:
  std::vector<std::uint16_t> keys_;
};

}  // namespace

bool may_enter_by(const Packet& packet, std::span<const std::uint16_t> keys) {
  return has_permitted_key(packet, keys, [](std::uint16_t own, std::uint16_t given) {
    return given == own || (given | roce::full_member) == own;
  });
}

bool may_leave_by(const Packet& packet, std::span<const std::uint16_t> keys) {
  return has_permitted_key(packet, keys, roce::partitions_match);
}

std::unique_ptr<PortFeature> make_pkey_filter(const FeatureContext& context) {
  const std::vector<std::uint16_t>& keys = context.layout.ports[context.port].features.pkeys;
  return keys.empty() ? nullptr : std::make_unique<PkeyFilter>(keys);
}

}  // namespace weft
