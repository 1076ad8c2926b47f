#include "verbs/hub/host_counters.hpp"

#include "transport/cm/message.hpp"

namespace weft::verbs {

void RoceCounters::count(ByteView frame, IpView ip, const roce::Bth& bth) {
  using roce::Kind;
  const roce::Traits& traits = roce::traits_of(bth.opcode);
  const std::size_t extended_at = ip.header_size() + sizeof(UdpHeader) + sizeof(bth);
  const std::size_t overhead = extended_at + traits.extended_size + bth.pad() + roce::icrc_size;
  ++packets;
  bytes += Bytes{std::ssize(frame)};
  if (ip.total_size() < overhead || ip.total_size() > ip.available().size()) return;

  if (traits.has(roce::Traits::payload) && bth.dest_qp() != cm::management_qp) {
    payload += Bytes{static_cast<std::int64_t>(ip.total_size() - overhead)};
  }
  ecn_marked += ip.traffic_class().ecn() == Ecn::ce;
  cnps += traits.kind == Kind::cnp;
  write_requests += traits.kind == Kind::write && traits.has(roce::Traits::first);
  read_requests += traits.kind == Kind::read_request;
  atomic_requests += traits.kind == Kind::atomic;
  if (bth.opcode != roce::Opcode::acknowledge) return;
  const std::uint8_t syndrome = load<roce::Aeth>(&ip.available()[extended_at]).syndrome();
  sequence_naks += syndrome == roce::syndrome::sequence_error;
  rnr_naks += (syndrome & roce::syndrome::type_mask) == roce::syndrome::receiver_not_ready;
}

}  // namespace weft::verbs
