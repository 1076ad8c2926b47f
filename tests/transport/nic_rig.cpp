#include "tests/transport/nic_rig.hpp"

#include <algorithm>
#include <ostream>
#include <stdexcept>

namespace weft {

void roce::PrintTo(Status status, std::ostream* out) { *out << to_text(status); }
void roce::PrintTo(Opcode opcode, std::ostream* out) { *out << to_text(opcode); }
void PrintTo(roce::Psn psn, std::ostream* out) { *out << psn.value(); }
void nic::PrintTo(RxStatus status, std::ostream* out) { *out << to_text(status); }

}  // namespace weft

namespace weft::test {
namespace {

void decode(RoceFrame& frame) {
  Octets whole = frame.head;
  whole.resize(frame.size);
  const roce::Received packet = roce::parse(IpView::in_frame(whole));
  if (packet.status != roce::ParseStatus::valid) throw std::logic_error{"a frame is not valid RoCE"};
  frame.headers = packet.headers;
  frame.payload_size = packet.payload_size;
  frame.traffic_class = packet.ip.traffic_class();
}

template <typename Item, typename Field>
auto each(const std::vector<Item>& items, Field field) {
  std::vector<decltype(field(items[0]))> fields(items.size());
  std::ranges::transform(items, fields.begin(), field);
  return fields;
}

}  // namespace

bool Ram::allows(const roce::Extent& extent, roce::Access access) const {
  const bool reads = access == roce::Access::local_read || access == roce::Access::remote_read;
  return (extent.key == open_key || (extent.key == read_only_key && reads)) && extent.address <= bytes.size() &&
         extent.length <= bytes.size() - extent.address;
}

bool Ram::read(std::uint32_t /*key*/, std::uint64_t address, ByteSpan into) {
  if (!gone) std::copy_n(&bytes.at(address), into.size(), into.data());
  bytes_moved += into.size();
  return !gone;
}

bool Ram::write(std::uint32_t /*key*/, std::uint64_t address, ByteView from) {
  if (!gone) std::copy_n(from.data(), from.size(), &bytes.at(address));
  bytes_moved += from.size();
  return !gone;
}

void Ram::fill(std::uint64_t address, const Octets& content) {
  std::copy_n(content.data(), content.size(), &bytes.at(address));
}

Octets Ram::at(const std::vector<roce::Extent>& extents) const {
  Octets content;
  for (const roce::Extent& piece : extents) content = content + bytes.slice(piece.address, piece.length);
  return content;
}

roce::SendRequest request(roce::Operation operation, std::uint32_t length, std::uint64_t remote_address) {
  return {.operation = operation,
          .local = {extent(0, length)},
          .remote_address = remote_address,
          .remote_key = Ram::open_key};
}

RoceFrame RoceFrame::of(const Octets& bytes) {
  RoceFrame frame{{}, bytes, bytes.size()};
  decode(frame);
  return frame;
}

RoceFrame RoceFrame::make(const roce::Path& path, const roce::Headers& headers, std::size_t payload_size) {
  Octets bytes(roce::frame_size(path.source.family(), headers.opcode, payload_size));
  roce::write_headers(bytes.data(), path, headers, payload_size);
  roce::seal(bytes);
  return of(bytes);
}

void RoceFrame::mark() { IpView::in_frame(head).set_ecn(Ecn::ce); }

ByteSpan RoceHost::claim(std::size_t size) {
  // Not zeros, so that a byte which the NIC fails to write shows.
  sent.push_back({{}, Octets(std::min(size, room), 0xa5), size});
  return sent.back().head;
}

bool RoceHost::transmit(Time now) {
  if (!nic.transmit(now, *this)) {
    if (nic.next_deadline() <= now) throw std::logic_error{"an idle NIC's deadline is not in the future"};
    return false;
  }
  sent.back().time = now;
  decode(sent.back());
  return true;
}

std::vector<RoceFrame> RoceHost::drain(Time now) {
  std::vector<RoceFrame> frames;
  while (transmit(now)) frames.push_back(sent.back());
  return frames;
}

void RoceHost::on_completion(nic::QpNumber qp, const roce::Completion& completion, Time now) {
  completions.push_back(completion);
  last_completion = now;
  if (when_complete) when_complete(qp);
}

void RoceHost::on_drained(nic::QpNumber qp, Time /*now*/) {
  if (when_drained) when_drained(qp);
}

void RoceHost::on_error(nic::QpNumber /*qp*/, roce::Status cause, Time /*now*/) { errors.push_back(cause); }

std::vector<roce::Status> RoceHost::statuses() const {
  return each(completions, [](const roce::Completion& completion) { return completion.status; });
}

std::vector<roce::Opcode> RoceHost::opcodes() const {
  return each(sent, [](const RoceFrame& frame) { return frame.headers.opcode; });
}

std::vector<std::uint32_t> RoceHost::psns() const {
  return each(sent, [](const RoceFrame& frame) { return frame.headers.psn.value(); });
}

roce::Path client_path(Family family) {
  const std::string network = family == Family::ipv4 ? "192.0.2." : "2001:db8::";
  return {MacAddress::parse(station(1)),
          MacAddress::parse(station(2)),
          IpAddress::parse(network + "1"),
          IpAddress::parse(network + "2"),
          0xc123,
          TrafficClass{26 << 2}.with(Ecn::ect0)};
}

roce::Path reversed(roce::Path path) {
  std::swap(path.source_mac, path.destination_mac);
  std::swap(path.source, path.destination);
  return path;
}

NicPair::Meddler NicPair::losing(std::vector<std::size_t> places) {
  return [lost = std::move(places), place = std::size_t{0}](RoceFrame&) mutable {
    return std::vector<Duration>(std::ranges::count(lost, place++) == 0 ? 1 : 0);
  };
}

NicPair::NicPair(const CongestionScheme* scheme) : client{{speed, scheme}}, server{{speed, scheme}} {}

nic::QpNumber NicPair::connect(nic::Connection connection) {
  const nic::QpNumber qp = client.nic.create_reliable(settings);
  connection.path = client_path(family);
  connection.remote_qp = server.nic.create_reliable(settings, qp);
  client.nic.connect(qp, connection);
  connection.path = reversed(connection.path);
  std::swap(connection.first_sent, connection.first_expected);
  server.nic.connect(qp, connection);
  return qp;
}

void NicPair::run_for(Duration span) {
  const Time end = now + span;
  run_until(end);
  now = end;
}

void NicPair::run_until(Time end) {
  while (true) {
    const Time next = std::min({on_cable_.empty() ? never : on_cable_.begin()->first,
                                std::max(client.nic.next_deadline(), client_link_free_),
                                std::max(server.nic.next_deadline(), server_link_free_)});
    if (next >= end) return;
    now = std::max(now, next);
    while (!on_cable_.empty() && on_cable_.begin()->first <= now) {
      const auto arrival = on_cable_.extract(on_cable_.begin());
      arrival.mapped().first->receive(arrival.mapped().second, now);
    }
    serve(client, server, to_server, client_link_free_);
    serve(server, client, to_client, server_link_free_);
  }
}

void NicPair::serve(RoceHost& from, RoceHost& to, const Meddler& meddler, Time& link_free) {
  if (now < link_free || now < from.nic.next_deadline() || !from.transmit(now)) return;
  RoceFrame frame = from.sent.back();
  link_free = now + wire_size(frame.size) / speed;
  for (const Duration extra : meddler ? meddler(frame) : std::vector<Duration>(1)) {
    on_cable_.emplace(link_free + cable_delay + extra, std::pair{&to, frame});
  }
}

}  // namespace weft::test
