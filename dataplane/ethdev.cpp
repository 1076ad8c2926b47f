#include <rte_dev.h>
#include <rte_ethdev.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <future>
#include <mutex>

#include "dataplane/devargs.hpp"
#include "dataplane/device_gate.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/eal.hpp"
#include "dataplane/mbuf_pool.hpp"
#include "dataplane/memif_guard.hpp"
#include "dataplane/unix_socket.hpp"
#include "net/text.hpp"

namespace weft {
namespace {

using Kind = Attachment::Kind;

/// DPDK adds and removes one device at a time.
std::mutex hotplug_mutex;

/// A port of one of DPDK's drivers, with one queue each way and no offloads.
class EthDevice final : public Device {
 public:
  EthDevice(const Attachment& attachment, PortId port, std::size_t wanted_mtu)
      : attachment_{attachment}, devargs_{devargs_for(attachment, port)}, wanted_mtu_{wanted_mtu} {
    if (!probe()) {
      if (rte_eth_dev_count_total() == RTE_MAX_ETHPORTS) {
        throw InputError{
            fmt::format("DPDK's drivers have at most {} ports; use vhost or af_packet for more", RTE_MAX_ETHPORTS)};
      }
      throw InputError{"DPDK has no port for " + quote(devargs_) + "; " +
                       (attachment.kind == Kind::pci ? "bind the device to vfio-pci with dpdk-devbind.py"
                                                     : "check the name and options (--verbose shows DPDK's messages)")};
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
    return facts;
  }

  void start(MbufPool& pool, std::size_t mtu) override {
    pool_ = &pool;
    mtu_ = mtu;
    try {
      configure();
    } catch (const std::runtime_error& error) {
      throw InputError{std::string{error.what()} + "; check its options and mtu (--verbose shows DPDK's messages)"};
    }
  }

  void receive(Burst& burst, std::size_t most) override {
    if (const DeviceGate::Pass pass{gate_}) burst.adopt(rte_eth_rx_burst(*id_, 0, burst.end(), most));
    // A frame that cannot be joined is longer than the MTU, and the pipeline drops it as such.
    for (rte_mbuf* frame : burst.mbufs()) static_cast<void>(rte_pktmbuf_linearize(frame));
  }

  void transmit(Burst& burst) override {
    const DeviceGate::Pass pass{gate_};
    if (!pass) {
      losses().after_transmit[Drop::link_down] += burst.size();
      return burst.clear();
    }
    if (!sends_pieces_) join_pieces(burst);
    burst.forget_front(rte_eth_tx_burst(*id_, 0, burst.mbufs().data(), burst.size()));
  }

  bool pushes_back() const override { return attachment_.kind == Kind::virtio || attachment_.kind == Kind::memif; }

  Link check_link() override {
    if (is_reconnecting()) return Link::down;
    if (is_up()) return Link::up;
    if (connects_out()) start_reconnecting();
    return Link::down;
  }

  void read_statistics() override {
    rte_eth_stats now{};
    if (is_reconnecting() || !gate_.is_open() || rte_eth_stats_get(*id_, &now) != 0) return;
    losses().overruns += now.imissed - std::min(now.imissed, statistics_.imissed);
    losses().errors += now.ierrors - std::min(now.ierrors, statistics_.ierrors);
    statistics_ = now;
  }

 private:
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
    config.txmode.offloads = info_.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
    sends_pieces_ = config.txmode.offloads != 0;
    std::uint16_t rx_ring = 1024;
    std::uint16_t tx_ring = 1024;
    require_dpdk(rte_eth_dev_configure(*id_, 1, 1, &config), "configure " + name);
    require_dpdk(rte_eth_dev_adjust_nb_rx_tx_desc(*id_, &rx_ring, &tx_ring), "size the rings of " + name);
    const auto socket = static_cast<unsigned>(SOCKET_ID_ANY);
    require_dpdk(rte_eth_rx_queue_setup(*id_, 0, rx_ring, socket, nullptr, pool_->for_mtu(mtu_)), "receive on " + name);
    require_dpdk(rte_eth_tx_queue_setup(*id_, 0, tx_ring, socket, nullptr), "send on " + name);
    if (const int status = rte_eth_dev_start(*id_); status != 0) {
      // The far end is not there yet, so the link starts as down.
      if (connects_out()) return;
      require_dpdk(status, "start " + name);
    }
    if (rte_eth_promiscuous_enable(*id_) != 0 && attachment_.kind == Kind::pci) {
      spdlog::warn("{} cannot be promiscuous, so it receives only frames for its own MAC address", name);
    }
    statistics_ = {};
    gate_.open();
  }

  void release() {
    gate_.close();
    if (!id_) return;
    const auto close_port = [id = *id_] {
      rte_eth_dev_stop(id);
      rte_eth_dev_close(id);
    };
    memif_guard_ ? run_on_interrupt_thread(close_port) : close_port();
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
      if (!std::filesystem::is_socket(attachment_.target, ignored) || is_stale(attachment_.target)) return;
      const std::scoped_lock lock{hotplug_mutex};
      release();
      try {
        if (probe()) configure();
      } catch (const std::runtime_error& error) {
        spdlog::warn("{}", error.what());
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
  std::optional<std::uint16_t> id_;
  bool sends_pieces_ = false;
  MbufPool* pool_ = nullptr;
  Attachment attachment_;
  std::string devargs_;
  std::size_t wanted_mtu_;
  std::size_t mtu_ = 0;
  rte_eth_dev_info info_{};
  rte_eth_stats statistics_{};
  Time next_attempt_ = monotonic_now() + std::chrono::seconds{1};
  std::future<void> reconnecting_;
};

}  // namespace

std::unique_ptr<Device> open_ethdev(const Attachment& attachment, PortId port, std::size_t wanted_mtu) {
  return std::make_unique<EthDevice>(attachment, port, wanted_mtu);
}

}  // namespace weft
