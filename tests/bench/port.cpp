#include "port.hpp"

#include <rte_eal.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <vector>

#include "headers.hpp"

namespace vhost_load {

void require(int status, const std::string& action) {
  if (status < 0) throw std::runtime_error{"cannot " + action + ": " + rte_strerror(-status)};
}

rte_mempool* make_pool(const std::string& name, std::size_t frame_size, unsigned buffers) {
  constexpr std::size_t driver_slack = 32;  // the virtio header, FCS and VLAN tag that the driver allows for
  const std::size_t room = std::max<std::size_t>(frame_size + sizeof(TunnelHeaders) + driver_slack, 256);
  rte_mempool* pool =
      rte_pktmbuf_pool_create(name.c_str(), buffers - 1, 256, 0, RTE_PKTMBUF_HEADROOM + room, SOCKET_ID_ANY);
  if (!pool) require(-rte_errno, "allocate " + name);
  return pool;
}

Runtime::Runtime(unsigned core) {
  std::vector<std::string> args{"vhost-load",  "--lcores=0@" + std::to_string(core),
                                "--no-pci",    "--no-huge",
                                "-m256",       "--no-telemetry",
                                "--no-shconf", "--log-level=*:error"};
  std::vector<char*> argv;
  argv.reserve(args.size());
  for (std::string& arg : args) argv.push_back(arg.data());
  rte_openlog_stream(stderr);
  if (rte_eal_init(static_cast<int>(argv.size()), argv.data()) < 0) require(-rte_errno, "start DPDK");
}

Runtime::~Runtime() { rte_eal_cleanup(); }

Port::Port(const std::string& name, const Options& options) {
  const std::string socket = options.socket_dir / (name + ".sock");
  const std::string device = "net_virtio_user_" + name;
  // The port's own address appears in no frame; the driver complains without one.
  const std::string arguments =
      "path=" + socket + ",mac=02:00:00:00:01:0" + name + ",queues=1,queue_size=" + std::to_string(ring_size);
  if (!std::filesystem::is_socket(socket)) throw std::runtime_error{"no socket at " + socket};
  if (rte_eal_hotplug_add("vdev", device.c_str(), arguments.c_str()) < 0) {
    throw std::runtime_error{"no switch answers at " + socket};
  }
  require(rte_eth_dev_get_port_by_name(device.c_str(), &id_), "find " + device);
  rte_eth_conf config{};
  config.rxmode.mtu = options.frame_size + sizeof(TunnelHeaders) - sizeof(rte_ether_hdr);
  rte_eth_txconf send_config{};
  send_config.tx_free_thresh = ring_size - 2 * burst_size;  // reuse buffers while they are still cached
  rte_mempool* pool = make_pool("receive_" + name, options.frame_size);
  require(rte_eth_dev_configure(id_, 1, 1, &config), "configure " + socket);
  require(rte_eth_rx_queue_setup(id_, 0, ring_size, SOCKET_ID_ANY, nullptr, pool), "receive on " + socket);
  require(rte_eth_tx_queue_setup(id_, 0, ring_size, SOCKET_ID_ANY, &send_config), "send on " + socket);
  require(rte_eth_dev_start(id_), "start " + socket);
}

Port::~Port() {
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
}

void answer_or_drop(Port& port, rte_mbuf* frame) {
  auto& [ethernet, arp] = *rte_pktmbuf_mtod(frame, ArpFrame*);
  const rte_be32_t remote_ip = rte_cpu_to_be_32(remote_vtep.ip);
  if (frame->data_len < sizeof(ArpFrame) || ethernet.ether_type != RTE_BE16(RTE_ETHER_TYPE_ARP) ||
      arp.arp_opcode != RTE_BE16(RTE_ARP_OP_REQUEST) || arp.arp_data.arp_tip != remote_ip) {
    rte_pktmbuf_free(frame);
    return;
  }
  ethernet.dst_addr = ethernet.src_addr;
  ethernet.src_addr = remote_vtep.mac;
  arp.arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
  arp.arp_data = rte_arp_ipv4{remote_vtep.mac, remote_ip, arp.arp_data.arp_sha, arp.arp_data.arp_sip};
  port.send({&frame, 1});
}

}  // namespace vhost_load
