#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include <deque>
#include <filesystem>
#include <future>
#include <mutex>

#include "base/text.hpp"
#include "dataplane/devargs.hpp"
#include "dataplane/device_gate.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/eal.hpp"
#include "dataplane/ethdev_interfaces.hpp"
#include "dataplane/ethdev_queues.hpp"
#include "dataplane/ethdev_statistics.hpp"
#include "dataplane/mbuf_pool.hpp"
#include "dataplane/memif_guard.hpp"
#include "dataplane/nic_control.hpp"
#include "dataplane/nic_offloads.hpp"
#include "os/clock.hpp"
#include "os/log.hpp"
#include "os/unix_socket.hpp"

namespace weft {
namespace {

using Kind = Attachment::Kind;

/// DPDK adds and removes one device at a time.
std::mutex hotplug_mutex;

/// A port of one of DPDK's drivers.
class EthDevice final : public Device {
 public:
  EthDevice(const Attachment& attachment, PortId port, std::size_t wanted_mtu, std::size_t rx_queues)
      : gate_{rx_queues + max_shards},
        attachment_{attachment},
        devargs_{devargs_for(attachment, port, rx_queues)},
        wanted_mtu_{wanted_mtu},
        statistics_{attachment.kind == Kind::pci} {
    if (!probe()) {
      if (rte_eth_dev_count_total() == RTE_MAX_ETHPORTS) {
        throw InputError{
            fmt::format("DPDK's drivers have at most {} ports; use vhost or af_packet for more", RTE_MAX_ETHPORTS)};
      }
      throw InputError{"DPDK has no port for " + quote(devargs_) + "; " + advice_on_probing()};
    }
    // virtio-user would still set up every pair that it was asked for, and the back end would never become ready.
    if (attachment.kind == Kind::virtio && info_.max_rx_queues < rx_queues) {
      devargs_ = devargs_for(attachment, port, info_.max_rx_queues);
      release();
      if (!probe()) throw InputError{"DPDK has no port for " + quote(devargs_)};
    }
    if (has_driver("net_memif")) memif_guard_.emplace(gate_);
    if (attachment.kind == Kind::pci) nic_.emplace(*id_, info_, quote(devargs_));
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
    if (nic_) nic_->note_pauses(facts);
    facts.needs_one_thread = has_driver("net_af_xdp");  // both directions share a ring of buffers
    return facts;
  }

  void start(MbufPool& pool, std::size_t mtu, std::size_t rx_queues, std::size_t workers) override {
    for (std::size_t index = 0; index < rx_queues; ++index)
      rx_queues_.emplace_back(gate_, static_cast<std::uint16_t>(index));
    for (std::size_t index = 0; index < tx_queues_to_set_up(rx_queues, workers); ++index)
      tx_queues_.emplace_back(gate_, rx_queues + index, static_cast<std::uint16_t>(index), nic_ ? &*nic_ : nullptr,
                              pool);
    workers_ = workers;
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

  RxQueue& rx_queue(std::size_t index) override { return rx_queues_[index]; }

  std::size_t tx_queues() const override { return std::min(tx_queues_.size(), workers_); }
  void transmit(Burst& burst, std::size_t queue, DropCounts& lost) override { tx_queues_[queue].transmit(burst, lost); }

  bool pushes_back() const override {
    return attachment_.kind == Kind::virtio || attachment_.kind == Kind::memif || attachment_.has_option("rx_pcap");
  }

  Link check_link() override {
    if (is_reconnecting()) return Link::down;
    if (read_link()) return Link::up;
    if (connects_out()) start_reconnecting();
    return Link::down;
  }

  std::optional<Rate> link_speed() const override { return nic_ ? nic_->link_speed() : std::nullopt; }

  void read_statistics() override {
    if (!is_reconnecting() && gate_.is_open()) statistics_.add_losses(*id_, losses());
  }

 private:
  std::string advice_on_probing() const {
    if (attachment_.kind != Kind::pci) return "check the name and options (--verbose shows DPDK's messages)";
    std::string advice = "bind the device to vfio-pci with dpdk-devbind.py";
    if (Eal::may_have_too_many_pages())
      advice += ". If it is bound, reserve hugepages: from DPDK 23.11, vfio cannot map this many ordinary pages";
    return advice;
  }

  std::size_t tx_queues_to_set_up(std::size_t rx_queues, std::size_t workers) const {
    if (nic_ && nic_->driver().has_one_tx_queue) return 1;
    // A device with no wire has its queues in pairs, and would spread frames over a receive queue that no one reads.
    const std::size_t wanted = (nic_ && nic_->driver().has_wire) || has_driver("net_null") ? workers : rx_queues;
    return std::max<std::size_t>(1, std::min<std::size_t>(wanted, info_.max_tx_queues));
  }

  bool has_driver(std::string_view name) const { return info_.driver_name == name; }
  /// memif declares 1500, but carries longer frames in several buffers.
  bool limits_mtu() const { return !memif_guard_; }
  bool connects_out() const { return attachment_.has_socket() && !attachment_.serves_socket(); }

  /// Returns whether the link is up, and notes its speed.
  bool read_link() {
    rte_eth_link link{};
    if (!gate_.is_open() || rte_eth_link_get_nowait(*id_, &link) != 0 || link.link_status != RTE_ETH_LINK_UP)
      return false;
    if (nic_) nic_->on_link_up(link);
    return true;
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
    ask_for_offloads(info_, rx_queues_.size(), config);
    require_dpdk(rte_eth_dev_configure(*id_, static_cast<std::uint16_t>(rx_queues_.size()),
                                       static_cast<std::uint16_t>(tx_queues_.size()), &config),
                 "configure " + name);
    for (EthRxQueue& queue : rx_queues_) require_dpdk(queue.set_up(*id_, pool_->for_mtu(mtu_)), "receive on " + name);
    for (EthTxQueue& queue : tx_queues_) {
      int status = 0;
      const auto set_up = [&] { status = queue.set_up(*id_, info_, config.txmode.offloads); };
      if (memif_guard_) {
        memif_guard_->set_up_queues(set_up);
      } else {
        set_up();
      }
      require_dpdk(status, "send on " + name);
    }
    if (nic_) nic_->before_start(mtu_);
    if (const int status = rte_eth_dev_start(*id_); status != 0) {
      // The far end is not there yet, so the link starts as down.
      if (connects_out()) return;
      require_dpdk(status, "start " + name);
    }
    if (nic_) {
      nic_->after_start();
    } else if (!interfaces_.emplace(info_.driver_name, attachment_.options).is_promiscuous()) {
      rte_eth_promiscuous_enable(*id_);
    }
    statistics_.reset(*id_);
    gate_.open();
    // A link that is up already gives its speed to the first plan.
    if (nic_) read_link();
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

  DeviceGate gate_;  // the receive queues' places, and then the transmit queues'
  std::optional<MemifGuard> memif_guard_;
  std::optional<EthInterfaces> interfaces_;
  std::optional<NicControl> nic_;
  std::optional<std::uint16_t> id_;
  std::deque<EthRxQueue> rx_queues_;
  std::deque<EthTxQueue> tx_queues_;
  std::size_t workers_ = 1;
  MbufPool* pool_ = nullptr;
  Attachment attachment_;
  std::string devargs_;
  std::size_t wanted_mtu_;
  std::size_t mtu_ = 0;
  rte_eth_dev_info info_{};
  EthStatistics statistics_;
  Time next_attempt_ = monotonic_now() + std::chrono::seconds{1};
  std::future<void> reconnecting_;
};

}  // namespace

std::unique_ptr<Device> open_ethdev(const Attachment& attachment, PortId port, std::size_t wanted_mtu,
                                    std::size_t rx_queues) {
  return std::make_unique<EthDevice>(attachment, port, wanted_mtu, rx_queues);
}

}  // namespace weft
