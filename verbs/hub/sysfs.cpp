#include "verbs/hub/sysfs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "os/unix_socket.hpp"
#include "verbs/hub/identity.hpp"

namespace weft::verbs {
namespace {

/// Formats a GID or a GUID as the kernel does: fe80:0000:0000:0001.
std::string in_hex_groups(ByteView bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    std::array<char, 8> group{};
    std::snprintf(group.data(), group.size(), ":%02x%02x", bytes[at], bytes[at + 1]);
    text += group.data();
  }
  return text.substr(1);
}

std::uint64_t drops_named(const HostCounters& counters, const std::string& reason) {
  const auto found = counters.drops.find(reason);
  return found != counters.drops.end() ? found->second : 0;
}

}  // namespace

Sysfs::Sysfs(FileDescriptor folder, const PortSettings& settings, const std::string& hub_name,
             const std::string& interface)
    : folder_{std::move(folder)}, interface_{interface} {
  const std::string action = std::string{"fill "} + device_folder;
  for (const char* path :
       {"device", "device/net", "device/infiniband", "ports", "ports/1", "ports/1/counters", "ports/1/hw_counters",
        "ports/1/pkeys", "ports/1/gids", "ports/1/gid_attrs", "ports/1/gid_attrs/types", "ports/1/gid_attrs/ndevs"}) {
    mkdirat(folder_.get(), path, 0);
    checked(fchmodat(folder_.get(), path, 0755, 0), action);
  }
  const auto link = [&](const std::string& target, const std::string& path) {
    if (symlinkat(target.c_str(), folder_.get(), path.c_str()) != 0 && errno != EEXIST) checked(-1, action);
  };
  link("/sys/class/net/" + interface, "device/net/" + interface);
  link(device_folder, std::string{"device/infiniband/"} + device_name);

  const std::string guid = in_hex_groups(bytes_of(Be64{guid_for(settings.mac)}));
  std::array<char, 16> capabilities{};
  std::snprintf(capabilities.data(), capabilities.size(), "0x%08x", port_capabilities);
  const std::initializer_list<std::pair<const char*, std::string>> files{
      {hub_file, hub_name},
      {"node_type", "1: CA"},
      {"node_desc", device_name},
      {"node_guid", guid},
      {"sys_image_guid", guid},
      {"fw_ver", WEFT_VERSION},
      {"hw_rev", "0x0"},
      {"hca_type", "weft"},
      {"board_id", "weft"},
      {"device/numa_node", "-1"},
      {"ports/1/link_layer", "Ethernet"},
      {"ports/1/rate", speed_code_for(settings.speed).text},
      {"ports/1/cap_mask", capabilities.data()},
      {"ports/1/lid", "0x0"},
      {"ports/1/lid_mask_count", "0"},
      {"ports/1/sm_lid", "0x0"},
      {"ports/1/sm_sl", "0"},
      {"ports/1/pkeys/0", "0xffff"}};
  for (const auto& [path, text] : files) checked(show(path, text) ? 0 : -1, action);
  shown_.clear();
}

void Sysfs::show_gids(const GidTable& gids) {
  for (std::size_t index = 0; index < gids.size(); ++index) {
    const std::string name = std::to_string(index);
    const std::optional<IpAddress>& address = gids[index];
    for (const auto& [path, text] : {std::pair<std::string, std::string>{"ports/1/gid_attrs/types/" + name, "RoCE v2"},
                                     {"ports/1/gid_attrs/ndevs/" + name, interface_}}) {
      if (address) {
        show(path, text);
      } else if (shown_.erase(path) > 0) {
        unlinkat(folder_.get(), path.c_str(), 0);  // the kernel's own file fails to be read
      }
    }
    show("ports/1/gids/" + name, in_hex_groups(address ? gid_of(*address) : Ipv6Octets{}));
  }
}

void Sysfs::show_link(bool up) {
  show("ports/1/state", up ? "4: ACTIVE" : "1: DOWN");
  show("ports/1/phys_state", up ? "5: LinkUp" : "3: Disabled");
}

/// The names in hw_counters/ are mlx5's.
void Sysfs::show_counters(const HostCounters& counters) {
  const RoceCounters& sent = counters.roce_sent;
  const RoceCounters& received = counters.roce_received;
  const auto in_words = [](Bytes size) { return static_cast<std::uint64_t>(size.count) / 4; };
  const std::uint64_t bad_icrcs = drops_named(counters, "host_bad_icrc");
  const std::initializer_list<std::pair<const char*, std::uint64_t>> values{
      {"counters/port_xmit_data", in_words(sent.bytes)},
      {"counters/port_rcv_data", in_words(received.bytes)},
      {"counters/port_xmit_packets", sent.packets},
      {"counters/port_rcv_packets", received.packets},
      {"counters/unicast_xmit_packets", sent.packets},
      {"counters/unicast_rcv_packets", received.packets},
      {"counters/port_rcv_errors", bad_icrcs + drops_named(counters, "host_malformed")},
      {"counters/link_downed", counters.times_link_went_down},
      {"hw_counters/np_cnp_sent", sent.cnps},
      {"hw_counters/rp_cnp_handled", received.cnps},
      {"hw_counters/np_ecn_marked_roce_packets", received.ecn_marked},
      {"hw_counters/out_of_sequence", sent.sequence_naks},
      {"hw_counters/packet_seq_err", received.sequence_naks},
      {"hw_counters/out_of_buffer", sent.rnr_naks + drops_named(counters, "host_no_receive")},
      {"hw_counters/rnr_nak_retry_err", received.rnr_naks},
      {"hw_counters/local_ack_timeout_err", counters.timeouts},
      {"hw_counters/rx_icrc_encapsulated", bad_icrcs},
      {"hw_counters/rx_write_requests", received.write_requests},
      {"hw_counters/rx_read_requests", received.read_requests},
      {"hw_counters/rx_atomic_requests", received.atomic_requests}};
  for (const auto& [path, value] : values) show(std::string{"ports/1/"} + path, std::to_string(value));
}

bool Sysfs::show(const std::string& path, const std::string& text) {
  const std::string line = text + '\n';
  std::string& shown = shown_[path];
  if (shown == line) return true;
  const FileDescriptor file{openat(folder_.get(), path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0)};
  if (file.get() < 0 || (shown.empty() && fchmod(file.get(), 0644) != 0)) return false;
  if (write(file.get(), line.data(), line.size()) < 0) return false;
  if (line.size() < shown.size() && ftruncate(file.get(), std::ssize(line)) != 0) return false;
  shown = line;
  return true;
}

void request_sysfs(const std::string& hub_name, const FileDescriptor& folder, const std::string& interface) {
  const FileDescriptor hub = connect_abstract(hub_name);
  const FileDescriptor changes = Netlink::open_socket();
  const FileDescriptor kernel = Netlink::open_socket();
  send_message(hub, {reinterpret_cast<const std::uint8_t*>(interface.data()), interface.size()},
               std::array{folder.get(), changes.get(), kernel.get()});
  const std::string problem =
      text_in(receive_message(hub)).value_or("the device's hub has ended, or is another user's");
  if (!problem.empty()) throw std::runtime_error{problem};
}

}  // namespace weft::verbs
