#include "dataplane/nic_control.hpp"

#include <rte_errno.h>

#include "config/sections/qos_presets.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

NicDriver driver_of(const rte_eth_dev_info& info) {
  NicDriver driver = nic_driver_named(info.driver_name);
  // A representor has no MAC, at either end, to obey a pause.
  if ((*info.dev_flags & RTE_ETH_DEV_REPRESENTOR) != 0) {
    driver.is_representor = true;
    driver.can_pass_pauses_on = false;
    driver.pauses_in = PausesIn::ignored;
    driver.pauses_out = PausesOut::dropped;
  }
  return driver;
}

/// iavf lists no speeds, so a NIC that lists none is taken for the fastest that iavf reports.
std::uint32_t max_megabits_of(const rte_eth_dev_info& info) {
  for (const std::uint32_t megabits :
       {400'000, 200'000, 100'000, 56'000, 50'000, 40'000, 25'000, 20'000, 10'000, 5'000, 2'500, 1'000, 100, 10}) {
    if ((info.speed_capa & rte_eth_speed_bitflag(megabits, RTE_ETH_LINK_FULL_DUPLEX)) != 0) return megabits;
  }
  return RTE_ETH_SPEED_NUM_100G;
}

}  // namespace

NicControl::NicControl(std::uint16_t port, const rte_eth_dev_info& info, std::string name)
    : port_{port}, name_{std::move(name)}, driver_{driver_of(info)}, passes_pauses_on_{driver_.can_pass_pauses_on} {
  set_speed(max_megabits_of(info));
}

void NicControl::note_pauses(DeviceFacts& facts) const {
  facts.pauses_in = passes_pauses_on_ ? PausesIn::passed_on : driver_.pauses_in;
  facts.pauses_out = driver_.pauses_out;
}

/// Before DPDK 22.11.6, mlx5 takes no notice of the MTU that it is configured with.
void NicControl::before_start(std::size_t mtu) {
  const int status = rte_eth_dev_set_mtu(port_, static_cast<std::uint16_t>(mtu));
  if (status != 0 && status != -ENOTSUP)
    log_warning("{} refuses an MTU of {} ({}), so it may lose long frames", name_, mtu, rte_strerror(-status));
}

void NicControl::after_start() {
  open_filters();
  passes_pauses_on_ = pass_pauses_on();
}

/// On Intel's virtual functions, promiscuous mode leaves multicast out.
void NicControl::open_filters() {
  const bool is_promiscuous = rte_eth_promiscuous_enable(port_) == 0;
  if (!is_promiscuous)
    log_warning("{} cannot be promiscuous, so it receives no unicast but for its own MAC address", name_);
  const int status = rte_eth_allmulticast_enable(port_);
  // A driver with no such setting has only promiscuous mode, which then covers multicast.
  if (status != 0 && (status != -ENOTSUP || !is_promiscuous)) {
    log_warning(
        "{} cannot receive all multicast, so ND, unnumbered BGP and LLDP will not work on it; if it is a "
        "virtual function, run ip link set PF vf N trust on",
        name_);
  }
}

/// Returns whether pause frames will reach weft. The NIC's own flow control goes off, since it would stop every
/// priority at once, and since ixgbe discards the pause frames that it obeys.
bool NicControl::pass_pauses_on() {
  rte_eth_fc_conf settings{};
  if (rte_eth_dev_flow_ctrl_get(port_, &settings) != 0) return false;
  if (!driver_.can_pass_pauses_on) return settings.mac_ctrl_frame_fwd != 0;
  settings.mode = RTE_ETH_FC_NONE;
  settings.mac_ctrl_frame_fwd = 1;
  // i40e and e1000 never report the setting, so it is not read back.
  return rte_eth_dev_flow_ctrl_set(port_, &settings) == 0;
}

void NicControl::on_link_up(const rte_eth_link& link) { set_speed(link.link_speed); }

void NicControl::set_speed(std::uint32_t megabits) {
  if (!driver_.has_wire || megabits == RTE_ETH_SPEED_NUM_UNKNOWN) megabits = RTE_ETH_SPEED_NUM_NONE;
  if (megabits_.load(std::memory_order_relaxed) == megabits) return;
  megabits_.store(megabits, std::memory_order_relaxed);
  // A ring holds no more than a queue does before it marks, which is enough to keep the link busy between two polls.
  if (megabits != RTE_ETH_SPEED_NUM_NONE)
    max_tx_backlog_.store(default_ecn(mbps(megabits)).min, std::memory_order_relaxed);
}

std::optional<Rate> NicControl::link_speed() const {
  const std::uint32_t megabits = megabits_.load(std::memory_order_relaxed);
  return megabits != RTE_ETH_SPEED_NUM_NONE && !driver_.is_representor ? std::optional{mbps(megabits)} : std::nullopt;
}

}  // namespace weft
