#include "tests/transport/uet_rig.hpp"

#include "transport/schemes.hpp"

#include <ostream>
#include <stdexcept>

#include "transport/uet/codec.hpp"
#include "transport/uet/names.hpp"

namespace weft {

void uet::PrintTo(ReturnCode code, std::ostream* out) { *out << to_text(code); }
void uet::PrintTo(RxStatus status, std::ostream* out) { *out << to_text(status); }

}  // namespace weft

namespace weft::test {

using namespace std::chrono_literals;

const CongestionScheme* uet_scheme(const std::string& name) {
  static std::map<std::string, std::unique_ptr<CongestionScheme>> made;
  std::unique_ptr<CongestionScheme>& scheme = made[name];
  if (!scheme) scheme = std::ranges::find(congestion_schemes(), name, &SchemeEntry::name)->make("", gbps(100));
  return scheme.get();
}

uet::EndpointProfile uet_profile() {
  return {.network = {gbps(100), 2100ns, uet::nominal_mtu(256)},
          .congestion = uet_scheme("nscc"),
          .mtu = 256,
          .linger = 10ms,
          .seed = 1};
}

uet::Received UetFrame::read() const {
  return uet::parse(IpView::in_frame(const_cast<Octets&>(bytes)), uet::Trailer::crc);
}

void UetFrame::mark() {
  if (read().traffic_class.ecn() != Ecn::not_ect) IpView::in_frame(bytes).set_ecn(Ecn::ce);
}

void UetFrame::trim(unsigned dscp) {
  if (!pds().is_request()) return;
  const IpView ip = IpView::in_frame(bytes);
  const std::size_t size = ip.header_size() + 24;
  ip.set_traffic_class(TrafficClass{static_cast<std::uint8_t>(dscp << 2)}.with(ip.traffic_class().ecn()));
  ip.set_total_size(size);
  bytes = padded(bytes.slice(0, ethernet_size + size));
}

void UetFrame::rewrite(const std::function<void(uet::Pds&, uet::Ses&)>& change) {
  uet::Received packet = read();
  change(packet.pds, packet.ses);
  const IpView ip = IpView::in_frame(bytes);
  std::uint8_t* place = &ip.payload()[sizeof(UdpHeader)];
  encode(packet.pds, place);
  encode(packet.pds.next, packet.ses, place + size_of(packet.pds.type));
  uet::seal(ip);
}

std::optional<UetFrame> UetHost::transmit(Time now) {
  if (link_free_at > now || endpoint->next_deadline() > now) return {};
  if (!endpoint->transmit(now, *this)) {
    if (endpoint->next_deadline() <= now) throw std::logic_error{"an endpoint is due but does nothing"};
    return {};
  }
  link_free_at = now + wire_size(made_.size()) / gbps(100);
  return sent.emplace_back(UetFrame{.bytes = made_, .time = now});
}

std::vector<uet::ReturnCode> UetHost::codes() const {
  std::vector<uet::ReturnCode> codes(completions.size());
  std::ranges::transform(completions, codes.begin(), &uet::Completion::code);
  return codes;
}

std::optional<uet::Extent> UetHost::buffer_for(const uet::Ses& request) {
  return buffer_size > 0 ? std::optional{extent(request.buffer_offset, buffer_size)} : std::nullopt;
}

UetRig::UetRig(const uet::EndpointProfile& profile, Family family)
    : alice{profile},
      bob{profile},
      to_bob{MacAddress::parse("02:00:00:00:00:0a"), MacAddress::parse("02:00:00:00:00:0b"),
             IpAddress::parse(family == Family::ipv4 ? "192.0.2.1" : "2001:db8::1"),
             IpAddress::parse(family == Family::ipv4 ? "192.0.2.2" : "2001:db8::2")} {
  fill_at_random(alice.ram, 1);
  fill_at_random(bob.ram, 2);
}

void UetRig::post(uet::PdcId id, uet::Opcode opcode, std::uint32_t length, std::uint64_t address, std::uint32_t key) {
  alice.endpoint->post(id, {address, opcode, extent(address, length), address, key}, now);
}

void UetRig::send_to_alice(const uet::Outgoing& packet) {
  Octets frame(std::max(packet.frame_size(to_bob.source.family()), min_frame_size));
  uet::write_headers(frame.data(), {to_bob.destination_mac, to_bob.source_mac, to_bob.destination, to_bob.source},
                     packet);
  uet::seal(IpView::in_frame(frame));
  on_cable_.insert({now + 2us, {&alice, frame}});
}

void UetRig::serve(UetHost& from, UetHost& to, const std::function<void(UetFrame&)>& meddle) {
  std::optional<UetFrame> frame = from.transmit(now);
  if (!frame) return;
  meddle(*frame);
  for (const Duration delay : frame->delays) on_cable_.insert({from.link_free_at + 1us + delay, {&to, frame->bytes}});
}

void UetRig::run(Duration span) {
  const Time end = now + span;
  const auto due = [](const UetHost& host) { return std::max(host.link_free_at, host.endpoint->next_deadline()); };
  while (true) {
    const Time next = std::min({due(alice), due(bob), on_cable_.empty() ? never : on_cable_.begin()->first});
    if (next > end) break;
    now = std::max(now, next);
    for (; !on_cable_.empty() && on_cable_.begin()->first <= now; on_cable_.erase(on_cable_.begin())) {
      auto& [host, bytes] = on_cable_.begin()->second;
      ++host->rx_statuses[host->endpoint->receive(bytes, bytes.size(), now)];
    }
    serve(alice, bob, toward_bob);
    serve(bob, alice, toward_alice);
  }
  now = end;
}

void fill_at_random(Ram& ram, std::uint64_t seed) {
  Random random{seed};
  for (std::size_t at = 0; at < ram.bytes.size(); at += 8) store(&ram.bytes[at], random.next());
}

}  // namespace weft::test
