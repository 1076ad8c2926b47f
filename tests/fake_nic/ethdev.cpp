// Stands in for DPDK's ethdev calls, for vfio and for sysfs. A port is `pci:ADDRESS,DRIVER,FOLDER`, and the folder has
// the NIC's wire and panel. The machine's own PCI devices are never looked at.

#include <dlfcn.h>
#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_vfio.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/text.hpp"
#include "tests/fake_nic/fake_nic.hpp"

namespace weft::fake {
namespace {

std::deque<Nic> nics;  // by port
std::mutex mappings_mutex;
std::vector<std::pair<std::uint64_t, std::uint64_t>> vfio_mappings;  // each from and to
std::uint16_t next_match = RTE_MAX_ETHPORTS;

/// From DPDK 23.11 vfio maps each of the EAL's pages alone, and the kernel allows this many mappings.
bool vfio_can_map_the_eal() {
  std::size_t pages = 0;
  const auto count = [](const rte_memseg_list* /*list*/, const rte_memseg* /*page*/, void* total) {
    ++*static_cast<std::size_t*>(total);
    return 0;
  };
  rte_memseg_walk(count, &pages);
  return pages <= 65'535;
}

void probe() {
  const rte_devargs* device = nullptr;
  RTE_EAL_DEVARGS_FOREACH("pci", device) {
    std::vector<std::string_view> options = split(device->args, ',');
    std::erase_if(options, [](std::string_view option) { return option.starts_with("representor="); });
    const Model& model = *std::ranges::find(models, options.at(0), &Model::driver);
    if (!model.has_vfio || vfio_can_map_the_eal()) nics.emplace_back(model, device->name, std::string{options.at(1)});
  }
}

int open_filter(Nic& nic, bool& filter) {
  filter = nic.panel->is_trusted != 0;
  return filter ? 0 : -ENOTSUP;
}

}  // namespace

void check_dma(const Model& model, const rte_mbuf& mbuf) {
  const auto address = reinterpret_cast<std::uintptr_t>(mbuf.buf_addr);
  const rte_memseg_list* list = rte_mem_virt2memseg_list(mbuf.buf_addr);
  if (list != nullptr && (list->external == 0 || !model.has_vfio)) return;
  const std::scoped_lock lock{mappings_mutex};
  for (const auto& [from, to] : vfio_mappings) {
    if (mbuf.buf_iova == address && from <= address && address + mbuf.buf_len <= to) return;
  }
  static_cast<void>(std::fputs("the NIC cannot reach an mbuf\n", stderr));
  std::abort();
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-*): the names are DPDK's and the linker's
extern "C" {

std::filesystem::file_status __real__ZNSt10filesystem6statusERKNS_7__cxx114pathERSt10error_code(
    const std::filesystem::path& path, std::error_code& error);

std::filesystem::file_status __wrap__ZNSt10filesystem6statusERKNS_7__cxx114pathERSt10error_code(
    const std::filesystem::path& path, std::error_code& error) {
  using std::filesystem::file_type;
  if (!path.native().starts_with("/sys/bus/pci/"))
    return __real__ZNSt10filesystem6statusERKNS_7__cxx114pathERSt10error_code(path, error);
  const auto nic = std::ranges::find(nics, path.filename().native(), &Nic::address);
  const bool exists = path.parent_path().filename() != "vfio-pci" || (nic != nics.end() && nic->model.has_vfio);
  return std::filesystem::file_status{exists ? file_type::directory : file_type::not_found};
}

int rte_eal_init(int count, char** words) {
  static std::string no_pci = "--no-pci";
  static std::vector<char*> arguments{words, words + count};
  arguments.insert(arguments.end(), {no_pci.data(), nullptr});
  const int parsed =
      reinterpret_cast<decltype(&rte_eal_init)>(dlsym(RTLD_NEXT, "rte_eal_init"))(count + 1, arguments.data());
  if (parsed >= 0) probe();
  return parsed;
}

int rte_vfio_container_dma_map(int /*container*/, std::uint64_t address, std::uint64_t iova, std::uint64_t size) {
  if (address != iova || std::ranges::none_of(nics, [](const Nic& nic) { return nic.model.has_vfio; })) return -1;
  const std::scoped_lock lock{mappings_mutex};
  vfio_mappings.emplace_back(address, address + size);
  return 0;
}

int rte_dev_probe(const char* /*devargs*/) { return -ENODEV; }

int rte_eth_iterator_init(rte_dev_iterator* /*iterator*/, const char* address) {
  const auto nic = std::ranges::find(nics, split(address, ',').front(), &Nic::address);
  next_match = nic != nics.end() ? nic - nics.begin() : RTE_MAX_ETHPORTS;
  return 0;
}

std::uint16_t rte_eth_iterator_next(rte_dev_iterator* /*iterator*/) {
  return std::exchange(next_match, RTE_MAX_ETHPORTS);
}

int rte_eth_dev_info_get(std::uint16_t port, rte_eth_dev_info* info) {
  *info = {};
  info->driver_name = nics[port].model.driver.data();
  info->dev_flags = &nics[port].model.flags;
  info->speed_capa = nics[port].model.speeds;
  info->max_mtu = 9702;
  info->max_rx_pktlen = 9728;
  info->max_rx_queues = 1;
  info->max_tx_queues = 8;
  info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  info->default_txconf.tx_rs_thresh = 32;
  return 0;
}

int rte_eth_macaddr_get(std::uint16_t port, rte_ether_addr* address) {
  *address = {{2, 0xfa, 0, 0, 0, static_cast<std::uint8_t>(port)}};
  return 0;
}

int rte_eth_dev_configure(std::uint16_t port, std::uint16_t /*rx_queues*/, std::uint16_t /*tx_queues*/,
                          const rte_eth_conf* config) {
  if (nics[port].model.configure_sets_mtu) nics[port].mtu = config->rxmode.mtu;
  return 0;
}

int rte_eth_dev_set_mtu(std::uint16_t port, std::uint16_t mtu) {
  if (nics[port].is_started && nics[port].model.reports == Reports::intel) return -EBUSY;
  nics[port].mtu = mtu;
  return 0;
}

int rte_eth_dev_adjust_nb_rx_tx_desc(std::uint16_t /*port*/, std::uint16_t* /*rx*/, std::uint16_t* /*tx*/) { return 0; }

int rte_eth_rx_queue_setup(std::uint16_t port, std::uint16_t queue, std::uint16_t /*size*/, unsigned /*socket*/,
                           const rte_eth_rxconf* /*settings*/, rte_mempool* pool) {
  nics[port].pool = pool;
  nics[port].rx_queues[queue] = &nics[port];
  return 0;
}

int rte_eth_tx_queue_setup(std::uint16_t port, std::uint16_t queue, std::uint16_t size, unsigned /*socket*/,
                           const rte_eth_txconf* settings) {
  Nic& nic = nics[port];
  const bool has_threshold = nic.model.reports == Reports::intel && settings != nullptr;
  nic.tx_queues[queue] = &nic.rings.emplace_back(nic, size, has_threshold ? settings->tx_rs_thresh : 32);
  return 0;
}

int rte_eth_dev_start(std::uint16_t port) {
  Nic& nic = nics[port];
  auto& calls = rte_eth_fp_ops[port];
  calls.rxq = {nic.rx_queues.data(), nic.callbacks.data()};
  calls.txq = {nic.tx_queues.data(), nic.callbacks.data()};
  calls.rx_pkt_burst = [](void* queue, rte_mbuf** burst, std::uint16_t room) {
    return static_cast<Nic*>(queue)->receive(burst, room);
  };
  calls.tx_pkt_burst = [](void* queue, rte_mbuf** burst, std::uint16_t count) {
    return static_cast<TxRing*>(queue)->transmit(burst, count);
  };
  if (nic.model.reports != Reports::none)
    calls.tx_descriptor_status = [](void* queue, std::uint16_t offset) {
      return static_cast<TxRing*>(queue)->status(offset);
    };
  nic.is_started = true;
  return 0;
}

int rte_eth_dev_stop(std::uint16_t /*port*/) { return 0; }
int rte_eth_dev_close(std::uint16_t /*port*/) { return 0; }
int rte_eth_promiscuous_enable(std::uint16_t port) { return open_filter(nics[port], nics[port].is_promiscuous); }
int rte_eth_allmulticast_enable(std::uint16_t port) { return open_filter(nics[port], nics[port].has_all_multicast); }

int rte_eth_dev_flow_ctrl_get(std::uint16_t port, rte_eth_fc_conf* settings) {
  const Nic& nic = nics[port];
  if (nic.model.flow_control == FlowControl::no_calls) return -ENOTSUP;
  *settings = nic.flow;
  if (nic.model.flow_control != FlowControl::ixgbe) settings->mac_ctrl_frame_fwd = 0;
  return 0;
}

int rte_eth_dev_flow_ctrl_set(std::uint16_t port, rte_eth_fc_conf* settings) {
  if (nics[port].model.flow_control == FlowControl::no_calls) return -ENOTSUP;
  if (settings->pause_time == 0 || settings->high_water < settings->low_water) return -EINVAL;
  nics[port].flow = *settings;
  return 0;
}

int rte_eth_link_get_nowait(std::uint16_t port, rte_eth_link* link) {
  *link = {};
  link->link_speed = nics[port].is_started ? nics[port].panel->megabits.load() : 0;
  link->link_status = link->link_speed != 0 ? RTE_ETH_LINK_UP : RTE_ETH_LINK_DOWN;
  return 0;
}

int rte_eth_stats_get(std::uint16_t /*port*/, rte_eth_stats* /*statistics*/) { return -ENOTSUP; }
int rte_eth_xstats_reset(std::uint16_t /*port*/) { return 0; }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-*)

}  // namespace weft::fake
