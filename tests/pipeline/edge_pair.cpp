#include "tests/pipeline/edge_pair.hpp"

#include <fmt/format.h>

#include <numeric>

namespace weft::test {
namespace {

constexpr PortId ports_each = 6;
constexpr std::size_t number_at = 42;

std::string file_for(unsigned side, Family underlay) {
  const auto vtep = [&](unsigned of) {
    return fmt::format(fmt::runtime(underlay == Family::ipv4 ? "10.255.0.{}" : "2001:db8:ff::{}"), of + 1);
  };
  const auto end = [&](unsigned path, unsigned of) {
    return fmt::format(fmt::runtime(underlay == Family::ipv4 ? "10.0.{}.{}" : "2001:db8:{}::{}"), path, of + 1);
  };
  const unsigned other = 1 - side;
  std::string ports;
  std::string hops;
  std::string neighbors;
  for (unsigned path = 1; path <= 4; ++path) {
    ports += fmt::format("  up{}: {{speed: 10G, address: '{}/{}', mac: '{}'}}\n", path, end(path, side),
                         underlay == Family::ipv4 ? 24 : 64, station(16 * (side + 1) + path));
    hops += fmt::format("'{}', ", end(path, other));
    neighbors += fmt::format("  '{}': '{}'\n", end(path, other), station(16 * (other + 1) + path));
  }
  return fmt::format(
      "loopback: '{0}'\noverlay: {{transport: uet, peers: ['{0}', '{1}']}}\nqos: {{base_rtt: 20us, watchdog: off}}\n"
      "ports:\n  a: {{speed: 10G, vlan: 10}}\n  b: {{speed: 10G, vlan: 10}}\n{2}routes: {{'{1}': "
      "[{3}]}}\nneighbors:\n{4}"
      "vlans: {{10: {{vni: 100, flood: ['{1}'], macs: {{'{5}': a, '{6}': b, '{7}': '{1}', '{8}': '{1}'}}}}}}\n",
      vtep(side), vtep(other), ports, hops, neighbors, station(2 * side + 1), station(2 * side + 2),
      station(2 * other + 1), station(2 * other + 2));
}

Octets frame_of(const EdgePair::Stream& stream, std::uint32_t number) {
  const Ip ip{fmt::format("10.9.0.{}", stream.from + 1), fmt::format("10.9.0.{}", stream.to + 1), stream.dscp, ect0};
  Octets payload(stream.size - number_at, static_cast<std::uint8_t>(number));
  store(payload.data(), number);
  return Link{station(stream.from + 1), station(stream.to + 1)}.carrying(udp(ip, 1, 2, payload, UdpChecksum::zero));
}

Octets bytes_in(const Packet& packet) {
  Octets bytes(packet.size());
  packet.copy_to(bytes.data());
  return bytes;
}

Priority priority_of(const EdgePair::Stream& stream) { return stream.dscp == 26 ? 3 : 0; }

}  // namespace

EdgePair::EdgePair(std::size_t shards, std::vector<std::string> settings, Family underlay)
    : shards_{shards}, settings_{std::move(settings)}, underlay_{underlay} {
  start(left);
  start(right);
}

EdgePair::~EdgePair() {
  meddle = [](Side, PortId, UetFrame&) {};
  for (unsigned host = 0; host < hosts_.size(); ++host) stall(host, false);
  run_for(20s);
  for (const Side side : {left, right}) {
    const SwitchReport last = report(side);
    const SwitchTotals& totals = last.totals;
    EXPECT_EQ(totals.received + totals.generated + totals.copied, totals.sent + totals.consumed + totals.dropped);
    EXPECT_EQ(totals.in_flight, 0);
    EXPECT_EQ(last.transport.connections, 0);
    EXPECT_EQ(last.transport.buffer_use, Bytes{});
    for (const PortReport& port : last.ports) {
      for (const PriorityState& state : port.states) EXPECT_EQ(state.ingress, Bytes{});
    }
  }
  EXPECT_EQ(pool_.outstanding(), 0);
}

void EdgePair::start(Side side) {
  const Deployment deployment{.shards = shards_, .incarnation = ++starts_};
  nodes_[side] = std::make_unique<VirtualSwitch>(plan_of(file_for(side, underlay_), settings_, deployment), pool_, now);
  start_at_[side] = never;
}

void EdgePair::restart(Side side, Duration after) {
  nodes_[side].reset();
  start_at_[side] = now + after;
}

void EdgePair::change(Side side, const std::vector<std::string>& settings) {
  std::vector<std::string> all = settings_;
  all.insert(all.end(), settings.begin(), settings.end());
  reconfigure(*nodes_[side], file_for(side, underlay_), all, now);
}

void EdgePair::send(const Stream& stream) { hosts_[stream.from].streams.push_back(stream); }

void EdgePair::stall(unsigned host, bool stalled) {
  hosts_[host].stall_due = stalled ? now : never;
  if (!stalled)
    on_way_.insert(
        {now, {static_cast<Side>(host / 2), static_cast<PortId>(host % 2), pause_frame(station(host + 1), 0xff, 0)}});
}

Time EdgePair::due(const Host& host) const {
  if (host.streams.empty()) return host.stall_due;
  return std::min(host.stall_due, std::max(host.free_at, host.paused_until[priority_of(host.streams.front())]));
}

void EdgePair::serve_host(unsigned number) {
  Host& host = hosts_[number];
  const auto put = [&](const Octets& frame) {
    on_way_.insert({now, {static_cast<Side>(number / 2), static_cast<PortId>(number % 2), frame}});
  };
  if (host.stall_due <= now) {
    put(pause_frame(station(number + 1), 0xff, 0xffff));
    host.stall_due = now + 1ms;
  }
  if (due(host) > now) return;
  Stream stream = host.streams.front();
  host.streams.pop_front();
  put(frame_of(stream, numbered_[{stream.from, stream.to}]++));
  host.free_at = now + std::max(stream.gap, wire_size(stream.size) / gbps(10));
  if (--stream.count > 0) host.streams.push_back(stream);
}

void EdgePair::serve_switch(Side side) {
  if (nodes_[side]) nodes_[side]->advance(now);
  for (PortId port = 0; nodes_[side] && port < ports_each; ++port) {
    if (nodes_[side]->next_deadline(port) > now) continue;
    Burst leaving;
    nodes_[side]->transmit(port, now, leaving);
    leaving.drain([&](Packet packet) {
      UetFrame frame{bytes_in(packet)};
      if (port < first_uplink) return deliver(2 * side + port, std::move(frame.bytes));
      if (ring_time > Duration{}) in_rings_.push_back({now + ring_time, std::move(packet), frame.bytes});
      meddle(side, port, frame);
      const Time arrival = now + wire_size(frame.bytes.size()) / gbps(10) + port * 1us;
      for (const Duration delay : frame.delays) {
        on_way_.insert({arrival + delay, {side == left ? right : left, port, frame.bytes}});
      }
    });
  }
}

void EdgePair::deliver(unsigned host, Octets frame) {
  if (!hosts_read) return;
  if (const auto& pause = header<PfcFrame>(frame.data()); pause.ethernet.type == ether_type::mac_control) {
    for (const Priority priority : pause.enabled) {
      hosts_[host].paused_until[priority] = now + pause_time(pause.quanta[priority], gbps(10));
      pauses += pause.quanta[priority] > 0 ? 1 : 0;
    }
    return;
  }
  if (IpView::in_frame(frame).protocol() == ip_protocol::icmp) {
    ++icmp_errors;
    return;
  }
  const auto number = load<std::uint32_t>(&frame[number_at]);
  const Octets filler(frame.size() - number_at - sizeof number, static_cast<std::uint8_t>(number));
  EXPECT_TRUE(std::equal(filler.begin(), filler.end(), frame.begin() + number_at + sizeof number));
  arrived_[{frame[11] - 1, host}].push_back(number);
  delivered.push_back(std::move(frame));
}

Time EdgePair::next_poll() const {
  if (on_way_.empty()) return never;
  const Time first = on_way_.begin()->first;
  return poll_period > Duration{} ? first + (poll_period - first.time_since_epoch() % poll_period) % poll_period
                                  : first;
}

void EdgePair::receive_due() {
  std::map<std::pair<Side, PortId>, Burst> bursts;
  const auto receive = [&](Side side, PortId port, Burst& burst) {
    if (port >= first_uplink) longest_burst = std::max(longest_burst, burst.size());
    if (!burst.empty()) nodes_[side]->receive(port, burst, now);
  };
  for (; !on_way_.empty() && on_way_.begin()->first <= now; on_way_.erase(on_way_.begin())) {
    const auto& [side, port, bytes] = on_way_.begin()->second;
    if (!nodes_[side]) continue;
    Burst& burst = bursts[{side, port}];
    burst.push(pool_.copy_of(bytes));
    if (poll_period == Duration{} || burst.room() == 0) receive(side, port, burst);
  }
  for (auto& [place, burst] : bursts) receive(place.first, place.second, burst);
}

void EdgePair::clean_rings() {
  for (; !in_rings_.empty() && in_rings_.front().freed_at <= now; in_rings_.pop_front())
    EXPECT_EQ(bytes_in(in_rings_.front().packet), in_rings_.front().bytes);
}

void EdgePair::run_for(Duration span) {
  const Time end = now + span;
  for (std::size_t steps_at_once = 0;; ++steps_at_once) {
    ASSERT_LT(steps_at_once, 10'000) << "something is due, and does nothing";
    Time next = std::min(
        {next_poll(), in_rings_.empty() ? never : in_rings_.front().freed_at, start_at_[left], start_at_[right]});
    for (const Host& host : hosts_) next = std::min(next, due(host));
    for (const auto& node : nodes_) {
      if (node) next = std::min(next, node->next_deadline());
      for (PortId port = 0; node && port < ports_each; ++port) next = std::min(next, node->next_deadline(port));
    }
    if (next > end) break;
    if (next > now) steps_at_once = 0;
    now = std::max(now, next);
    for (unsigned host = 0; host < hosts_.size(); ++host) serve_host(host);
    clean_rings();
    if (next_poll() <= now) receive_due();
    for (const Side side : {left, right}) {
      if (start_at_[side] <= now) start(side);
      serve_switch(side);
    }
  }
  now = end;
}

Drops EdgePair::drops(Side side) {
  Drops drops;
  const DropCounts counts = report(side).drops;
  for (const DropReason& reason : drop_reasons) {
    if (counts[reason.drop] > 0) drops[std::string{reason.name}] = counts[reason.drop];
  }
  return drops;
}

std::vector<std::uint32_t> first_numbers(std::uint32_t count) {
  std::vector<std::uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace weft::test
