#include <fmt/core.h>
#include <net/if.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include <deque>
#include <filesystem>
#include <future>
#include <map>
#include <mutex>

#include "base/text.hpp"
#include "dataplane/devargs.hpp"
#include "dataplane/device_gate.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/eal.hpp"
#include "dataplane/kernel_device.hpp"
#include "dataplane/kernel_filter.hpp"
#include "dataplane/mbuf_pool.hpp"
#include "dataplane/memif_guard.hpp"
#include "dataplane/nic_offloads.hpp"
#include "os/clock.hpp"
#include "os/interfaces.hpp"
#include "os/log.hpp"
#include "os/unix_socket.hpp"

namespace weft {
namespace {

using Kind = Attachment::Kind;

/// DPDK adds and removes one device at a time.
std::mutex hotplug_mutex;

/// A port of one of DPDK's drivers. It sends by one queue.
class EthDevice final : public Device {
 public:
  EthDevice(const Attachment& attachment, PortId port, std::size_t wanted_mtu, std::size_t rx_queues)
      : gate_{rx_queues},
        attachment_{attachment},
        devargs_{devargs_for(attachment, port, rx_queues)},
        wanted_mtu_{wanted_mtu} {
    if (!probe()) {
      if (rte_eth_dev_count_total() == RTE_MAX_ETHPORTS) {
        throw InputError{
            fmt::format("DPDK's drivers have at most {} ports; use vhost or af_packet for more", RTE_MAX_ETHPORTS)};
      }
      throw InputError{"DPDK has no port for " + quote(devargs_) + "; " +
                       (attachment.kind == Kind::pci ? "bind the device to vfio-pci with dpdk-devbind.py"
                                                     : "check the name and options (--verbose shows DPDK's messages)")};
    }
    // virtio-user would still set up every pair that it was asked for, and the back end would never become ready.
    if (attachment.kind == Kind::virtio && info_.max_rx_queues < rx_queues) {
      devargs_ = devargs_for(attachment, port, info_.max_rx_queues);
      release();
      if (!probe()) throw InputError{"DPDK has no port for " + quote(devargs_)};
    }
    if (info_.driver_name == std::string_view{"net_memif"}) memif_guard_.emplace(gate_);
  }

  ~EthDevice() override {
    if (reconnecting_.valid()) reconnecting_.wait();
    const std::scoped_lock lock{hotplug_mutex};
    release();
  }

  DeviceFacts facts() const override {
    DeviceFacts facts;
    // Many drivers leave max_mtu unset, and limit only the frame's length.
    const std::size_t by_length = info_.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN;
    if (limits_mtu()) facts.mtu = std::min({wanted_mtu_, std::size_t{info_.max_mtu}, by_length});
    // A virtual function may refuse to be promiscuous, and then hears only its own address.
    if (rte_ether_addr own{}; attachment_.kind == Kind::pci && attachment_.representor.empty()) {
      if (rte_eth_macaddr_get(*id_, &own) == 0) facts.mac = load<MacAddress>(&own);
    }
    note_offloads(info_, facts);
    if (memif_guard_) facts.max_rx_queues = 1;  // it would read rings that its peer never made
    facts.takes_pauses = takes_pauses();
    return facts;
  }

  void start(MbufPool& pool, std::size_t mtu, std::size_t rx_queues) override {
    for (std::size_t index = 0; index < rx_queues; ++index)
      queues_.emplace_back(*this, static_cast<std::uint16_t>(index));
    pool_ = &pool;
    mtu_ = mtu;
    try {
      configure();
    } catch (const InputError&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw InputError{std::string{error.what()} +
                       "; check its options, mtu and rx_queues (--verbose shows DPDK's messages)"};
    }
  }

  RxQueue& rx_queue(std::size_t index) override { return queues_[index]; }

  void transmit(Burst& burst) override {
    const DeviceGate::Pass pass{gate_};
    if (!pass) {
      losses().after_transmit[Drop::link_down] += burst.size();
      return burst.clear();
    }
    if (!sends_pieces_) join_pieces(burst);
    if (fills_checksums_) prepare_checksums(burst);
    burst.forget_front(rte_eth_tx_burst(*id_, 0, burst.mbufs().data(), burst.size()));
  }

  bool pushes_back() const override {
    return attachment_.kind == Kind::virtio || attachment_.kind == Kind::memif || attachment_.has_option("rx_pcap");
  }

  Link check_link() override {
    if (is_reconnecting()) return Link::down;
    if (is_up()) return Link::up;
    if (connects_out()) start_reconnecting();
    return Link::down;
  }

  void read_statistics() override {
    rte_eth_stats now{};
    if (is_reconnecting() || !gate_.is_open() || rte_eth_stats_get(*id_, &now) != 0) return;
    const auto rise = [](std::uint64_t count, std::uint64_t before) { return count - std::min(count, before); };
    now.imissed += discarded_by_mac();
    losses().overruns += rise(now.imissed, statistics_.imissed);
    losses().errors += rise(now.ierrors, statistics_.ierrors);
    // Software drivers count the frames that they give back too, which weft sends again.
    if (attachment_.kind == Kind::pci) losses().tx_errors += rise(now.oerrors, statistics_.oerrors);
    statistics_ = now;
  }

 private:
  class Queue final : public RxQueue {
   public:
    Queue(EthDevice& device, std::uint16_t index) : device_{device}, index_{index} {}

    void receive(Burst& burst, std::size_t max_frames) override {
      const DeviceGate::Pass pass{device_.gate_, index_};
      if (!pass) return;
      burst.adopt(rte_eth_rx_burst(*device_.id_, index_, burst.end(), max_frames));
      for (rte_mbuf* frame : burst.mbufs()) {
        // A frame that cannot be joined is longer than the MTU, and the pipeline drops it as such.
        static_cast<void>(rte_pktmbuf_linearize(frame));
        read_checksum_status(*frame);
      }
    }

   private:
    EthDevice& device_;
    std::uint16_t index_;
  };

  /// Whether the hardware consumes PFC frames. A real NIC does, unless its driver reports that it passes them on.
  bool takes_pauses() const {
    const std::string_view driver = info_.driver_name;
    if (attachment_.kind != Kind::pci || driver == "net_virtio" || driver == "net_vmxnet3") return false;
    rte_eth_fc_conf settings{};
    return rte_eth_dev_flow_ctrl_get(*id_, &settings) != 0 || settings.mac_ctrl_frame_fwd == 0;
  }

  /// The frames that overflowed the NIC's own port buffer. mlx5's imissed counts only those that found no descriptor.
  std::uint64_t discarded_by_mac() {
    std::uint64_t counter = 0;
    std::uint64_t frames = 0;
    const bool is_read = rte_eth_xstats_get_id_by_name(*id_, "rx_phy_discard_packets", &counter) == 0 &&
                         rte_eth_xstats_get_by_id(*id_, &counter, &frames, 1) == 1;
    return is_read ? mac_discards_ = frames : mac_discards_;
  }

  /// Some devices want the pseudo-header's sum in the field, and their drivers put it there.
  void prepare_checksums(Burst& burst) {
    for (rte_mbuf*& frame : burst.mbufs()) {
      if (describe_for_checksum(*frame)) rte_eth_tx_prepare(*id_, 0, &frame, 1);
    }
  }

  /// memif declares 1500, but carries longer frames in several buffers.
  bool limits_mtu() const { return !memif_guard_; }
  bool connects_out() const { return attachment_.has_socket() && !attachment_.serves_socket(); }

  bool is_up() const {
    rte_eth_link link{};
    return gate_.is_open() && rte_eth_link_get_nowait(*id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
  }

  std::optional<std::uint16_t> find_port() const {
    const std::string name = devargs_.substr(0, devargs_.find(','));
    if (std::uint16_t id = 0; attachment_.kind != Kind::pci && rte_eth_dev_get_port_by_name(name.c_str(), &id) == 0) {
      return id;
    }
    const bool wants_representor = !attachment_.representor.empty();
    const std::string filter = wants_representor ? name + ",representor=" + attachment_.representor : name;
    std::optional<std::uint16_t> found;
    rte_dev_iterator iterator{};
    std::uint16_t id = 0;
    RTE_ETH_FOREACH_MATCHING_DEV(id, filter.c_str(), &iterator) {
      rte_eth_dev_info info{};
      if (found || rte_eth_dev_info_get(id, &info) != 0) continue;
      if (wants_representor || (*info.dev_flags & RTE_ETH_DEV_REPRESENTOR) == 0) found = id;
    }
    return found;
  }

  bool probe() {
    if (attachment_.kind == Kind::pci) id_ = find_port();
    if (!id_ && rte_dev_probe(devargs_.c_str()) == 0) id_ = find_port();
    return id_ && rte_eth_dev_info_get(*id_, &info_) == 0;
  }

  void configure() {
    const std::string name = quote(devargs_);
    rte_eth_conf config{};
    config.rxmode.mtu = limits_mtu() ? static_cast<std::uint32_t>(mtu_) : RTE_ETHER_MTU;
    ask_for_offloads(info_, queues_.size(), config);
    sends_pieces_ = (config.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0;
    fills_checksums_ = (config.txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0;
    const auto rx_queues = static_cast<std::uint16_t>(queues_.size());
    std::uint16_t rx_ring = 1024;
    std::uint16_t tx_ring = 1024;
    // Only the first transmit queue is used, but some drivers insist on pairs.
    const std::uint16_t tx_queues = std::max<std::uint16_t>(1, std::min(rx_queues, info_.max_tx_queues));
    require_dpdk(rte_eth_dev_configure(*id_, rx_queues, tx_queues, &config), "configure " + name);
    require_dpdk(rte_eth_dev_adjust_nb_rx_tx_desc(*id_, &rx_ring, &tx_ring), "size the rings of " + name);
    const auto socket = static_cast<unsigned>(SOCKET_ID_ANY);
    for (std::uint16_t queue = 0; queue < rx_queues; ++queue) {
      require_dpdk(rte_eth_rx_queue_setup(*id_, queue, rx_ring, socket, nullptr, pool_->for_mtu(mtu_)),
                   "receive on " + name);
    }
    for (std::uint16_t queue = 0; queue < tx_queues; ++queue) {
      int status = 0;
      const auto set_up = [&] { status = rte_eth_tx_queue_setup(*id_, queue, tx_ring, socket, nullptr); };
      if (memif_guard_) {
        memif_guard_->set_up_queues(set_up);
      } else {
        set_up();
      }
      require_dpdk(status, "send on " + name);
    }
    if (const int status = rte_eth_dev_start(*id_); status != 0) {
      // The far end is not there yet, so the link starts as down.
      if (connects_out()) return;
      require_dpdk(status, "start " + name);
    }
    if (!take_from_kernel() && rte_eth_promiscuous_enable(*id_) != 0 && attachment_.kind == Kind::pci) {
      log_warning("{} cannot be promiscuous, so it receives only frames for its own MAC address", name);
    }
    rte_eth_xstats_reset(*id_);
    statistics_ = {};
    mac_discards_ = 0;
    gate_.open();
  }

  /// DPDK's af_packet, af_xdp and pcap drivers work on the kernel's interfaces, as an af_packet port does. Returns
  /// whether this is such a port, and is now promiscuous.
  bool take_from_kernel() {
    const std::string_view driver = info_.driver_name;
    if (driver != "net_af_packet" && driver != "net_af_xdp" && driver != "net_pcap") return false;
    bool is_promiscuous = false;
    filters_.clear();
    for (const std::string_view option : split(attachment_.options, ',')) {
      const std::size_t equals = option.find('=');
      if (option.substr(0, equals).find("iface") == std::string_view::npos) continue;
      const unsigned index = if_nametoindex(std::string{option.substr(equals + 1)}.c_str());
      filters_.try_emplace(index, static_cast<int>(index));
      const std::vector<int> sockets = packet_sockets_on(index);
      for (const int socket : sockets) KernelFilter::exempt(socket);
      if (sockets.empty()) continue;
      // The driver would set the interface's own flag, which outlives the process.
      checked(make_promiscuous(sockets.front(), static_cast<int>(index)) ? 0 : -1, "make a port promiscuous");
      is_promiscuous = true;
    }
    return is_promiscuous;
  }

  void release() {
    gate_.close();
    if (!id_) return;
    const auto close_port = [id = *id_] {
      rte_eth_dev_stop(id);
      rte_eth_dev_close(id);
    };
    if (memif_guard_) {
      memif_guard_->close_port(close_port);
    } else {
      close_port();
    }
    // Other ports may share a PCI device, so it stays until the process ends.
    if (attachment_.kind != Kind::pci) rte_dev_remove(info_.device);
    id_.reset();
  }

  /// DPDK's virtio and memif clients do not connect a second time, so the device is made again. That waits for the far
  /// end, which may have hung, so it happens on a thread of its own, which has the device until it is done.
  void start_reconnecting() {
    const Time now = monotonic_now();
    if (now < next_attempt_) return;
    next_attempt_ = now + std::chrono::seconds{1};
    reconnecting_ = std::async(std::launch::async, [this] {
      std::error_code ignored;
      if (!std::filesystem::is_socket(attachment_.target, ignored) || is_stale_socket(attachment_.target)) return;
      const std::scoped_lock lock{hotplug_mutex};
      release();
      try {
        if (probe()) configure();
      } catch (const std::runtime_error& error) {
        log_warning("{}", error.what());
      }
    });
  }

  bool is_reconnecting() const {
    return reconnecting_.valid() && reconnecting_.wait_for(Duration{}) != std::future_status::ready;
  }

  void join_pieces(Burst& burst) {
    Burst joined;
    burst.drain([&](Packet packet) {
      if (packet.mbuf()->nb_segs > 1) packet = packet.copy(*pool_);
      if (packet) return joined.push(std::move(packet));
      ++losses().after_transmit[Drop::no_packet_memory];
    });
    burst.take_from(joined, joined.size());
  }

  DeviceGate gate_;
  std::optional<MemifGuard> memif_guard_;
  std::map<unsigned, KernelFilter> filters_;  // by the index of the interface
  std::optional<std::uint16_t> id_;
  bool sends_pieces_ = false;
  bool fills_checksums_ = false;
  std::deque<Queue> queues_;
  MbufPool* pool_ = nullptr;
  Attachment attachment_;
  std::string devargs_;
  std::size_t wanted_mtu_;
  std::size_t mtu_ = 0;
  rte_eth_dev_info info_{};
  std::uint64_t mac_discards_ = 0;
  rte_eth_stats statistics_{};
  Time next_attempt_ = monotonic_now() + std::chrono::seconds{1};
  std::future<void> reconnecting_;
};

}  // namespace

std::unique_ptr<Device> open_ethdev(const Attachment& attachment, PortId port, std::size_t wanted_mtu,
                                    std::size_t rx_queues) {
  return std::make_unique<EthDevice>(attachment, port, wanted_mtu, rx_queues);
}

}  // namespace weft
