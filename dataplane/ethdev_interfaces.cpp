#include "dataplane/ethdev_interfaces.hpp"

#include <net/if.h>

#include "base/text.hpp"
#include "dataplane/kernel_device.hpp"
#include "os/interfaces.hpp"

namespace weft {

EthInterfaces::EthInterfaces(std::string_view driver, std::string_view options) {
  if (driver != "net_af_packet" && driver != "net_af_xdp" && driver != "net_pcap") return;
  for (const std::string_view option : split(options, ',')) {
    const std::size_t equals = option.find('=');
    if (option.substr(0, equals).find("iface") == std::string_view::npos) continue;
    const unsigned index = if_nametoindex(std::string{option.substr(equals + 1)}.c_str());
    filters_.try_emplace(index, static_cast<int>(index));
    const std::vector<int> sockets = packet_sockets_on(index);
    for (const int socket : sockets) KernelFilter::exempt(socket);
    if (sockets.empty()) continue;
    // The driver would set the interface's own flag, which outlives the process.
    checked(make_promiscuous(sockets.front(), static_cast<int>(index)) ? 0 : -1, "make a port promiscuous");
    is_promiscuous_ = true;
  }
}

}  // namespace weft
