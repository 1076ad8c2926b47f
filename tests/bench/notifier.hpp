// DCQCN's congestion notifications, as the switch at the tunnel's far end would send them.

#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <stdexcept>

#include "headers.hpp"
#include "options.hpp"
#include "port.hpp"

namespace vhost_load {

/// Sends CNPs into the tunnel, to the flows in turn. They are the echoes of docs/edge-dcqcn.md, which name the
/// receiver's queue pair, so the switch need not have seen an acknowledgement.
class Notifier {
 public:
  Notifier(Port& tunnel, const Options& options)
      : tunnel_{tunnel},
        pool_{make_pool("cnps", sizeof(Cnp))},
        flows_{options.flows},
        frames_per_burst_{std::uint64_t{options.cnp_every} * burst_size} {
    constexpr std::uint8_t tos = 48 << 2;
    constexpr std::size_t plain_size = sizeof(Cnp) - sizeof(TunnelHeaders);
    cnp_.tunnel = tunnel_headers(remote_vtep, switch_vtep, plain_size, tos);
    cnp_.inner = udp_headers(hosts_on_b, hosts_on_a, roce_port, plain_size, tos);
    cnp_.inner.udp.src_port = RTE_BE16(roce_port);
    cnp_.roce.opcode = 0x81;
  }

  void notify_every_flow() {
    const Clock::time_point give_up = Clock::now() + std::chrono::seconds{10};
    for (const std::uint64_t enough = sent_ + flows_; sent_ < enough; send_burst()) {
      if (Clock::now() > give_up) throw std::runtime_error{"the switch did not take a CNP for every flow within 10 s"};
    }
  }

  void on_delivered(std::size_t frames) {
    for (unanswered_ += frames; unanswered_ >= frames_per_burst_; unanswered_ -= frames_per_burst_) send_burst();
  }

 private:
  struct Cnp {
    TunnelHeaders tunnel;
    UdpHeaders inner;
    RoceHeader roce;
    std::array<std::uint8_t, 20> reserved_and_icrc;
  };

  void send_burst() {
    std::array<rte_mbuf*, burst_size> frames;
    if (rte_pktmbuf_alloc_bulk(pool_, frames.data(), frames.size()) != 0) return;
    for (std::uint64_t number = sent_; rte_mbuf * frame : frames) {
      const std::uint32_t flow = number++ % flows_;
      frame->pkt_len = frame->data_len = sizeof(Cnp);
      Cnp& cnp = *rte_pktmbuf_mtod(frame, Cnp*) = cnp_;
      set_hosts(cnp.inner.ethernet, flow);
      cnp.roce.queue_pair = rte_cpu_to_be_32(first_queue_pair + flow);
    }
    sent_ += tunnel_.send(frames);
  }

  Port& tunnel_;
  rte_mempool* pool_;
  std::uint32_t flows_;
  std::uint64_t frames_per_burst_;
  std::uint64_t unanswered_ = 0;
  std::uint64_t sent_ = 0;
  Cnp cnp_{};
};

}  // namespace vhost_load
