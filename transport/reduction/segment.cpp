#include "transport/reduction/segment.hpp"

#include <functional>

#include "net/udp_frame.hpp"

namespace weft::reduction {
namespace {

template <typename Value>
void combine_as(ByteSpan into, ByteView from, auto both) {
  for (std::size_t at = 0; at < into.size(); at += sizeof(Value)) {
    store<Value>(&into[at], both(load<Value>(&into[at]), load<Value>(&from[at])));
  }
}

template <typename Summed, typename Compared>
void combine_by(Operator op, ByteSpan into, ByteView from) {
  switch (op) {
    case Operator::sum: return combine_as<Summed>(into, from, std::plus{});
    case Operator::min: return combine_as<Compared>(into, from, [](auto a, auto b) { return std::min(a, b); });
    case Operator::max: return combine_as<Compared>(into, from, [](auto a, auto b) { return std::max(a, b); });
  }
}

}  // namespace

void combine(Arithmetic arithmetic, ByteSpan into, ByteView from) {
  if (arithmetic.element == Element::float32) return combine_by<float, float>(arithmetic.op, into, from);
  combine_by<std::uint32_t, std::int32_t>(arithmetic.op, into, from);
}

Segment segment_in(ByteView head, std::size_t frame_size) {
  if (head.size() < payload_offset(Family::ipv4)) return {};
  // The view spans the whole frame so that its lengths can be checked. Nothing writes to it, or reads beyond the head.
  const IpView ip = IpView::in_untagged({const_cast<std::uint8_t*>(head.data()), frame_size});
  if (!ip || head.size() < payload_offset(ip.family()) || ip.header_size() != ip_header_size(ip.family())) return {};
  const std::size_t offset = payload_offset(ip.family());
  if (ip.protocol() != ip_protocol::udp || !ip.well_formed() || ethernet_size + ip.total_size() < offset) return {};
  if (header<UdpHeader>(ip.payload().data()).destination_port != udp_port) return {};
  const auto& found = header<Header>(&head[offset - sizeof(Header)]);
  const std::size_t size = ethernet_size + ip.total_size() - offset;
  const bool is_known = found.direction <= Direction::result && found.arithmetic.op <= Operator::max &&
                        found.arithmetic.element <= Element::int32 && size % element_size == 0;
  return is_known ? Segment{&found, offset, size} : Segment{};
}

void write_headers(std::uint8_t* frame, const roce::Path& path, const Header& header, std::size_t payload_size) {
  const std::size_t udp_size = sizeof(UdpHeader) + sizeof(Header) + payload_size;
  const UdpHeader udp{udp_port, udp_port, static_cast<std::uint16_t>(udp_size), 0};
  store(write_udp_headers(frame, path, path.hop_limit, path.traffic_class, udp), header);
}

}  // namespace weft::reduction
