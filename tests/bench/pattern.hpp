// Writes and checks the load's frames. All of it is inline, because it runs for every frame.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "headers.hpp"
#include "options.hpp"

namespace vhost_load {

enum class Framing { plain, vxlan };
enum class Verdict { intact, ce_marked, malformed };

constexpr std::size_t overhead(Framing framing) { return framing == Framing::vxlan ? sizeof(TunnelHeaders) : 0; }

/// Filler has a prime period, so that a block moved by a buffer's length does not match.
inline std::vector<std::uint8_t> make_filler(std::size_t size) {
  std::vector<std::uint8_t> filler(size);
  for (std::size_t i = 0; i < size; ++i) filler[i] = i % 251;
  return filler;
}

/// The hosts behind one port, and how their frames look on that port.
struct Side {
  Endpoint hosts;
  Framing framing;
};

/// What is sent in one direction and what must arrive. Frame number n belongs to flow n % flows.
///
/// A plain frame is UDP headers, a RoCE header if that is the payload, the frame's number, and filler.
class Pattern {
 public:
  Pattern(const Side& from, const Side& to, const Options& options)
      : sent_as_{from.framing},
        received_as_{to.framing},
        flows_{options.flows},
        roce_{options.payload == Payload::roce},
        filler_{make_filler(options.frame_size - filler_offset())} {
    const auto tos = static_cast<std::uint8_t>(options.dscp << 2 | options.ecn);
    inner_ = udp_headers(from.hosts, to.hosts, roce_ ? roce_port : discard_port, options.frame_size, tos);
    tunnel_in_ = tunnel_headers(remote_vtep, switch_vtep, options.frame_size, tos);
    tunnel_out_ = tunnel_headers(switch_vtep, remote_vtep, options.frame_size, tos);
    if (options.test_case == Case::route) plan_routes();
  }

  std::uint32_t flows() const { return flows_; }
  std::size_t max_sent_size() const { return written_size() + filler_.size(); }
  /// The bytes that write_headers() writes.
  std::size_t written_size() const { return overhead(sent_as_) + filler_offset(); }
  bool is_received_size(std::size_t size) const {
    return size == overhead(received_as_) + filler_offset() + filler_.size();
  }

  void write_filler(std::uint8_t* frame) const { std::ranges::copy(filler_, frame + written_size()); }

  /// Returns the frame's size.
  std::size_t write_headers(std::uint8_t* frame, std::uint64_t sequence, std::uint32_t flow) const {
    if (sent_as_ == Framing::vxlan) {
      auto& tunnel = *reinterpret_cast<TunnelHeaders*>(frame);
      tunnel = tunnel_in_;
      tunnel.outer.udp.src_port = rte_cpu_to_be_16(0xc000 | flow);  // RFC 7348 §5: the dynamic range
    }
    write_plain(frame + overhead(sent_as_), sequence, flow);
    return max_sent_size();
  }

  std::uint64_t sequence_of(const std::uint8_t* frame) const {
    std::uint64_t sequence = 0;
    std::memcpy(&sequence, frame + overhead(received_as_) + sequence_offset(), sizeof sequence);
    return sequence;
  }

  /// The size has passed is_received_size().
  Verdict check(const std::uint8_t* frame, std::size_t /*size*/) const {
    bool marked = false;
    if (received_as_ == Framing::vxlan) {
      const auto& tunnel = *reinterpret_cast<const TunnelHeaders*>(frame);
      if (!same_tunnel(tunnel, tunnel_out_)) return Verdict::malformed;
      marked = (tunnel.outer.ip.type_of_service & ecn_mask) == ecn_ce;
    }
    const std::uint8_t* got = frame + overhead(received_as_);
    const std::uint64_t sequence = sequence_of(frame);
    alignas(UdpHeaders) std::array<std::uint8_t, sizeof(UdpHeaders) + sizeof(RoceHeader) + sizeof sequence> want{};
    write_plain(want.data(), sequence, sequence % flows_);
    auto& headers = *reinterpret_cast<UdpHeaders*>(want.data());
    if (is_routed()) take_hop(headers);
    const bool ecn_capable = (inner_.ip.type_of_service & ecn_mask) != 0;
    if (ecn_capable && (reinterpret_cast<const UdpHeaders*>(got)->ip.type_of_service & ecn_mask) == ecn_ce) {
      set_tos(headers.ip, inner_.ip.type_of_service | ecn_ce);
      marked = true;
    }
    if (std::memcmp(got, want.data(), filler_offset()) != 0) return Verdict::malformed;
    if (std::memcmp(got + filler_offset(), filler_.data(), filler_.size()) != 0) return Verdict::malformed;
    return marked ? Verdict::ce_marked : Verdict::intact;
  }

 private:
  struct Destination {
    rte_be32_t address;
    std::uint16_t ip_checksum;
  };

  bool is_routed() const { return !destinations_.empty(); }
  std::size_t sequence_offset() const { return sizeof(UdpHeaders) + (roce_ ? sizeof(RoceHeader) : 0); }
  std::size_t filler_offset() const { return sequence_offset() + sizeof(std::uint64_t); }

  /// One flow for each route, shuffled so that the switch does not walk its table in order.
  void plan_routes() {
    inner_.ethernet.dst_addr = router_on_a;
    rte_ipv4_hdr ip = inner_.ip;
    for (std::uint32_t route = 0; route < flows_; ++route) {
      ip.dst_addr = rte_cpu_to_be_32(first_routed_host + route * addresses_per_route);
      set_checksum(ip);
      destinations_.push_back({ip.dst_addr, ip.hdr_checksum});
    }
    std::ranges::shuffle(destinations_, std::mt19937{flows_});
  }

  static void take_hop(UdpHeaders& headers) {
    headers.ethernet.src_addr = switch_vtep.mac;
    headers.ethernet.dst_addr = remote_vtep.mac;
    --headers.ip.time_to_live;
    set_checksum(headers.ip);
  }

  void write_plain(std::uint8_t* frame, std::uint64_t sequence, std::uint32_t flow) const {
    auto& headers = *reinterpret_cast<UdpHeaders*>(frame);
    headers = inner_;
    headers.udp.src_port = rte_cpu_to_be_16(5000 + flow);
    if (is_routed()) {
      headers.ip.dst_addr = destinations_[flow].address;
      headers.ip.hdr_checksum = destinations_[flow].ip_checksum;
    } else {
      set_hosts(headers.ethernet, flow);
    }
    if (roce_) {
      constexpr std::uint8_t send_only = 0x04;
      *reinterpret_cast<RoceHeader*>(frame + sizeof headers) = {
          .opcode = send_only,
          .flags = 0,
          .partition = 0xffff,
          .queue_pair = rte_cpu_to_be_32(first_queue_pair + flow),
          .psn = rte_cpu_to_be_32(static_cast<std::uint32_t>(sequence) / flows_ & 0xff'ffff)};
    }
    std::memcpy(frame + sequence_offset(), &sequence, sizeof sequence);
  }

  Framing sent_as_;
  Framing received_as_;
  std::uint32_t flows_;
  bool roce_;
  std::vector<std::uint8_t> filler_;
  std::vector<Destination> destinations_;
  UdpHeaders inner_{};
  TunnelHeaders tunnel_in_{};
  TunnelHeaders tunnel_out_{};
};

}  // namespace vhost_load
