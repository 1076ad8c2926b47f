// Writes and checks the load's frames. All of it is inline, because it runs for every frame.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "headers.hpp"
#include "options.hpp"

namespace vhost_load {

enum class Framing { plain, vxlan };
enum class Verdict { intact, ce_marked, malformed };

constexpr std::size_t overhead(Framing framing) { return framing == Framing::vxlan ? sizeof(TunnelHeaders) : 0; }

/// The hosts behind one port, and how their frames look on that port.
struct Side {
  Endpoint hosts;
  Framing framing;
};

/// What is sent in one direction and what must arrive. Frame number n belongs to flow n % flows.
class Pattern {
 public:
  Pattern(const Side& from, const Side& to, const Options& options)
      : sent_as_{from.framing},
        received_as_{to.framing},
        flows_{options.flows},
        filler_(options.frame_size - sizeof(ProbeHeaders)) {
    const auto tos = static_cast<std::uint8_t>(options.dscp << 2 | options.ecn);
    inner_ = udp_headers(from.hosts, to.hosts, discard_port, options.frame_size, tos);
    tunnel_in_ = tunnel_headers(remote_vtep, switch_vtep, options.frame_size, tos);
    tunnel_out_ = tunnel_headers(switch_vtep, remote_vtep, options.frame_size, tos);
    // A prime period, so that a block moved by a buffer's length does not match.
    for (std::size_t i = 0; i < filler_.size(); ++i) filler_[i] = i % 251;
  }

  std::uint16_t flows() const { return flows_; }
  std::size_t sent_size() const { return overhead(sent_as_) + sizeof(ProbeHeaders) + filler_.size(); }
  std::size_t received_size() const { return overhead(received_as_) + sizeof(ProbeHeaders) + filler_.size(); }

  void write_filler(std::uint8_t* frame) const {
    std::ranges::copy(filler_, frame + overhead(sent_as_) + sizeof(ProbeHeaders));
  }

  void write_headers(std::uint8_t* frame, std::uint64_t sequence, std::uint16_t flow) const {
    if (sent_as_ == Framing::vxlan) {
      auto& tunnel = *reinterpret_cast<TunnelHeaders*>(frame);
      tunnel = tunnel_in_;
      tunnel.outer.udp.src_port = rte_cpu_to_be_16(0xc000 | flow);  // RFC 7348 §5: the dynamic range
    }
    write_probe(*reinterpret_cast<ProbeHeaders*>(frame + overhead(sent_as_)), sequence, flow);
  }

  std::uint64_t sequence_of(const std::uint8_t* frame) const { return probe_in(frame).sequence.value; }

  /// `frame` holds received_size() bytes.
  Verdict check(const std::uint8_t* frame) const {
    bool marked = false;
    if (received_as_ == Framing::vxlan) {
      const auto& tunnel = *reinterpret_cast<const TunnelHeaders*>(frame);
      if (!same_tunnel(tunnel, tunnel_out_)) return Verdict::malformed;
      marked = (tunnel.outer.ip.type_of_service & ecn_mask) == ecn_ce;
    }
    const ProbeHeaders& got = probe_in(frame);
    ProbeHeaders want{};
    write_probe(want, got.sequence.value, got.sequence.value % flows_);
    const bool ecn_capable = (inner_.ip.type_of_service & ecn_mask) != 0;
    if (ecn_capable && (got.inner.ip.type_of_service & ecn_mask) == ecn_ce) {
      set_tos(want.inner.ip, inner_.ip.type_of_service | ecn_ce);
      marked = true;
    }
    if (std::memcmp(&got, &want, sizeof want) != 0) return Verdict::malformed;
    if (std::memcmp(&got + 1, filler_.data(), filler_.size()) != 0) return Verdict::malformed;
    return marked ? Verdict::ce_marked : Verdict::intact;
  }

 private:
  const ProbeHeaders& probe_in(const std::uint8_t* frame) const {
    return *reinterpret_cast<const ProbeHeaders*>(frame + overhead(received_as_));
  }

  void write_probe(ProbeHeaders& probe, std::uint64_t sequence, std::uint16_t flow) const {
    const rte_be16_t mac_suffix = rte_cpu_to_be_16(flow);
    probe.inner = inner_;
    std::memcpy(&probe.inner.ethernet.dst_addr.addr_bytes[4], &mac_suffix, sizeof mac_suffix);
    std::memcpy(&probe.inner.ethernet.src_addr.addr_bytes[4], &mac_suffix, sizeof mac_suffix);
    probe.inner.udp.src_port = rte_cpu_to_be_16(5000 + flow);
    probe.sequence.value = sequence;
  }

  Framing sent_as_;
  Framing received_as_;
  std::uint16_t flows_;
  std::vector<std::uint8_t> filler_;
  UdpHeaders inner_{};
  TunnelHeaders tunnel_in_{};
  TunnelHeaders tunnel_out_{};
};

}  // namespace vhost_load
