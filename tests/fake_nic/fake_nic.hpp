#pragma once

#include <fcntl.h>
#include <rte_ethdev.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "os/descriptor.hpp"

// NICs that do what their DPDK drivers' source does, wherever those differ in a way that matters to weft.
namespace weft::fake {

enum class FlowControl : std::uint8_t {
  no_calls,
  ixgbe,  // it reports mac_ctrl_frame_fwd, and discards pause frames anyway while it obeys them
  i40e,   // it takes mac_ctrl_frame_fwd, and never reports it
  mlx5,   // it accepts mac_ctrl_frame_fwd, and ignores it
};

enum class Reports : std::uint8_t { none, intel, mlx5 };

struct Model {
  std::string_view driver;
  std::uint32_t speeds;
  FlowControl flow_control = FlowControl::no_calls;
  Reports reports = Reports::intel;
  bool drops_own_pauses = false;
  bool promiscuous_has_multicast = true;
  bool configure_sets_mtu = true;
  bool has_vfio = true;
  std::uint32_t flags = 0;
};

inline constexpr std::array models{
    Model{"net_ixgbe", RTE_ETH_LINK_SPEED_1G | RTE_ETH_LINK_SPEED_10G, FlowControl::ixgbe},
    Model{.driver = "net_i40e",
          .speeds = RTE_ETH_LINK_SPEED_25G,
          .flow_control = FlowControl::i40e,
          .drops_own_pauses = true},
    Model{"net_ice", RTE_ETH_LINK_SPEED_25G | RTE_ETH_LINK_SPEED_100G},
    Model{.driver = "net_iavf", .speeds = 0, .drops_own_pauses = true, .promiscuous_has_multicast = false},
    // As before 22.11.6.
    Model{.driver = "mlx5_pci",
          .speeds = RTE_ETH_LINK_SPEED_25G | RTE_ETH_LINK_SPEED_200G,
          .flow_control = FlowControl::mlx5,
          .reports = Reports::mlx5,
          .configure_sets_mtu = false,
          .has_vfio = false},
    // It gives its uplink's speeds.
    Model{.driver = "mlx5_auxiliary",
          .speeds = RTE_ETH_LINK_SPEED_25G,
          .reports = Reports::mlx5,
          .has_vfio = false,
          .flags = RTE_ETH_DEV_REPRESENTOR},
    Model{.driver = "net_vmxnet3", .speeds = RTE_ETH_LINK_SPEED_10G, .reports = Reports::none},
    Model{.driver = "net_unheard_of", .speeds = RTE_ETH_LINK_SPEED_10G, .reports = Reports::none},
};

/// The file that a test shares with a NIC. tests/live/fake_nic.py has the same layout.
struct Panel {
  std::atomic<std::uint32_t> megabits;    // 0 while the link is down
  std::atomic<std::uint32_t> is_paused;   // the NIC sends nothing
  std::atomic<std::uint32_t> is_trusted;  // as a virtual function must be, to open its filters
  std::atomic<std::uint32_t> ring_bytes;  // what waits in the transmit rings
};

/// Ends the process unless the NIC could reach this mbuf by DMA.
void check_dma(const Model& model, const rte_mbuf& mbuf);

struct Nic;

/// A transmit ring, with a descriptor for each piece of a frame. Descriptors are numbered from the first ever.
struct TxRing {
  Nic& nic;
  std::uint64_t size;
  std::uint64_t report_every;
  std::vector<bool> asks_for_report{};
  std::uint64_t last_ask = 0;
  std::uint64_t sent = 0;
  std::deque<rte_mbuf*> frames{};

  std::uint16_t transmit(rte_mbuf** burst, std::uint16_t count);
  int status(std::uint16_t offset);
  void drain();

  std::uint64_t written() const { return asks_for_report.size(); }
  void ask_if_due() {
    if (written() - last_ask < report_every) return;
    asks_for_report.back() = true;
    last_ask = written();
  }
};

/// Its wire is a socket, with a frame in each message.
struct Nic {
  Nic(const Model& of, std::string pci_address, const std::string& folder)
      : model{of}, address{std::move(pci_address)}, wire{socket(AF_UNIX, SOCK_SEQPACKET, 0)} {
    sockaddr_un far_end{AF_UNIX, {}};
    (folder + "/wire").copy(far_end.sun_path, sizeof far_end.sun_path - 1);
    checked(connect(wire.get(), reinterpret_cast<const sockaddr*>(&far_end), sizeof far_end), "connect a NIC's wire");
    const FileDescriptor file{checked(open((folder + "/panel").c_str(), O_RDWR), "open a NIC's panel")};
    panel = static_cast<Panel*>(mmap(nullptr, sizeof(Panel), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  }

  static bool is_pause(const std::uint8_t* frame) { return frame[12] == 0x88 && frame[13] == 0x08; }

  bool passes_pauses_on() const {
    if (model.flow_control == FlowControl::ixgbe) return flow.mac_ctrl_frame_fwd != 0 && flow.mode == RTE_ETH_FC_NONE;
    return model.flow_control == FlowControl::i40e ? flow.mac_ctrl_frame_fwd != 0 : model.driver == "net_vmxnet3";
  }

  bool accepts(const std::uint8_t* frame, std::size_t size) const {
    const auto* destination = reinterpret_cast<const rte_ether_addr*>(frame);
    if (size > mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN) return false;
    if (is_pause(frame)) return passes_pauses_on();
    if (rte_is_broadcast_ether_addr(destination) != 0) return true;
    if (rte_is_multicast_ether_addr(destination) == 0) return is_promiscuous;
    return has_all_multicast || (is_promiscuous && model.promiscuous_has_multicast);
  }

  std::uint16_t receive(rte_mbuf** burst, std::uint16_t room) {
    const std::scoped_lock lock{mutex};
    for (TxRing& ring : rings) ring.drain();
    std::uint16_t count = 0;
    for (std::array<std::uint8_t, 16'384> frame; count < room;) {
      const ssize_t size = recv(wire.get(), frame.data(), frame.size(), MSG_DONTWAIT);
      if (size <= 0) break;
      if (!accepts(frame.data(), size)) continue;
      rte_mbuf* mbuf = burst[count++] = rte_pktmbuf_alloc(pool);
      check_dma(model, *mbuf);
      std::memcpy(rte_pktmbuf_append(mbuf, size), frame.data(), size);
    }
    return count;
  }

  /// Returns false if the frame must wait.
  bool send(const rte_mbuf* mbuf) const {
    std::array<std::uint8_t, 16'384> joined;
    const auto* frame = static_cast<const std::uint8_t*>(rte_pktmbuf_read(mbuf, 0, mbuf->pkt_len, joined.data()));
    if (panel->is_paused != 0) return false;
    if (is_pause(frame) && model.drops_own_pauses) return true;
    return ::send(wire.get(), frame, mbuf->pkt_len, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno != EAGAIN;
  }

  const Model& model;
  std::string address;
  FileDescriptor wire;
  Panel* panel;
  std::mutex mutex;
  rte_mempool* pool = nullptr;
  std::deque<TxRing> rings;
  std::size_t mtu = RTE_ETHER_MTU;
  rte_eth_fc_conf flow{.high_water = 128,
                       .low_water = 64,
                       .pause_time = 0x680,
                       .send_xon = 1,
                       .mode = RTE_ETH_FC_FULL,
                       .mac_ctrl_frame_fwd = 0,
                       .autoneg = 1};
  bool is_started = false;
  bool is_promiscuous = false;
  bool has_all_multicast = false;
  // What DPDK's inline functions read.
  std::array<void*, RTE_MAX_QUEUES_PER_PORT> rx_queues{}, tx_queues{}, callbacks{};
};

inline std::uint16_t TxRing::transmit(rte_mbuf** burst, std::uint16_t count) {
  const std::scoped_lock lock{nic.mutex};
  std::uint16_t taken = 0;
  for (; taken < count && written() - sent + burst[taken]->nb_segs < size; ++taken) {
    check_dma(nic.model, *burst[taken]);
    frames.push_back(burst[taken]);
    nic.panel->ring_bytes += burst[taken]->pkt_len;
    asks_for_report.resize(written() + burst[taken]->nb_segs);
    if (nic.model.reports == Reports::intel) ask_if_due();
  }
  ask_if_due();
  drain();
  return taken;
}

inline void TxRing::drain() {
  for (; !frames.empty() && nic.send(frames.front()); frames.pop_front()) {
    sent += frames.front()->nb_segs;
    nic.panel->ring_bytes -= frames.front()->pkt_len;
    rte_pktmbuf_free(frames.front());
  }
}

inline int TxRing::status(std::uint16_t offset) {
  const std::scoped_lock lock{nic.mutex};
  const auto answer = [](bool is_done) { return is_done ? RTE_ETH_TX_DESC_DONE : RTE_ETH_TX_DESC_FULL; };
  if (nic.model.reports == Reports::mlx5) {
    std::uint64_t reported = sent;
    while (reported > 0 && !asks_for_report[reported - 1]) --reported;
    return answer(offset >= written() - reported);
  }
  if (offset >= size) return -EINVAL;
  // The driver rounds up to a multiple of the threshold, though the descriptors that ask lie just before those.
  const std::uint64_t slot = RTE_ALIGN_MUL_CEIL(written() % size + offset, report_every) % size;
  if (slot >= written()) return answer(true);
  const std::uint64_t descriptor = slot + (written() - 1 - slot) / size * size;
  // Reports come a cache line at a time.
  return answer(asks_for_report[descriptor] && descriptor < sent / 4 * 4);
}

}  // namespace weft::fake
