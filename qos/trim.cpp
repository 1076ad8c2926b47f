#include "qos/trim.hpp"

#include <algorithm>

#include "net/trimming.hpp"

namespace weft {

std::optional<Bytes> trim_depth_for(const Packet& packet, Bytes threshold) {
  const IpView ip = IpView::in_frame(packet.extent());
  if (!ip || !ip.well_formed() || ip.payload().size() <= uet::kept_by_trim || uet::pds_in(ip) == nullptr) return {};
  const unsigned code = ip.traffic_class().dscp();
  if (code == uet::dscp::trimmable_resend) return 3 * threshold / 2;
  return code == uet::dscp::trimmable ? std::optional{threshold} : std::nullopt;
}

Priority trim(Packet& packet, const PortProfile& port) {
  const IpView ip = IpView::in_frame(packet.extent());
  const auto reaches = [&](const IpPrefix& subnet) { return subnet.contains(ip.destination()); };
  const bool at_last_hop = !port.subnets || std::ranges::any_of(*port.subnets, reaches);
  const unsigned code = at_last_hop ? uet::dscp::trimmed_at_last_hop : uet::dscp::trimmed;
  const std::size_t kept = ip.header_size() + uet::kept_by_trim;
  ip.set_traffic_class(TrafficClass::of(code, ip.traffic_class().ecn()));
  ip.set_total_size(kept);
  packet.truncate(static_cast<std::size_t>(ip.available().data() - packet.data()) + kept);
  if (packet.size() < min_frame_size) packet.pad_to(min_frame_size);
  return port.by_dscp[code];
}

}  // namespace weft
