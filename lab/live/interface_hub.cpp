#include "lab/live/interface_hub.hpp"

#include <linux/if_ether.h>
#include <net/if.h>
#include <sys/socket.h>

#include <thread>

#include "base/text.hpp"
#include "os/packet_socket.hpp"
#include "os/scheduling.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

verbs::PortSettings settings_on(const std::string& name, verbs::PortSettings settings, Netlink& kernel) {
  settings.interface = if_nametoindex(name.c_str());
  const auto link = settings.interface != 0 ? kernel.link(settings.interface) : std::nullopt;
  if (!link) throw InputError{"there is no interface " + quote(name) + "; see ip link"};
  if (!link->is_ethernet) throw InputError{quote(name) + " is not an Ethernet interface"};
  if (kernel.addresses(settings.interface).empty()) {
    throw InputError{quote(name) + " has no address for a GID; add one with ip address add, and set it up"};
  }
  settings.mac = link->mac;
  settings.reliability.mtu = verbs::rdma_mtu_within(link->mtu);
  if (settings.reliability.mtu == 0) throw InputError{"the MTU of " + quote(name) + " is too small for RoCE; raise it"};
  return settings;
}

FileDescriptor open_roce_socket(unsigned interface, std::uint16_t ether_type, const std::string& filter) {
  FileDescriptor opened = open_packet_socket(interface, ether_type, filter);
  if (!opened.is_open()) {
    throw InputError{
        "RoCE needs whole frames, and so CAP_NET_RAW; use sudo, a namespace of your own (unshare -rn), or weft up"};
  }
  return opened;
}

}  // namespace

InterfaceHub::InterfaceHub(const std::string& interface, const verbs::PortSettings& settings,
                           const std::string& hub_name)
    : settings_{settings_on(interface, settings, kernel_)},
      // Sending has a socket of its own, so that the receiver sees a frame from one program of this host to another on
      // its way out.
      sender_{open_roce_socket(settings_.interface, 0, "")},
      receiver_{
          open_roce_socket(settings_.interface, ETH_P_ALL,
                           "ether proto 0x8808 or (udp dst port 4791 and ether dst " + to_text(settings_.mac) + ")")},
      port_holders_{hold_udp_port(settings_.interface, roce::udp_port)},
      hub_{verbs::Hub::Sockets::open(hub_name), verbs::Hub::Place::machine, settings_, poller_, clock_} {
  join_mac_group(receiver_, settings_.interface, PfcFrame::destination);
}

void InterfaceHub::run(const Process& owner) {
  constexpr Duration link_check_interval = 200ms;
  constexpr Duration min_sleep = 50us;
  // How long the hub waits for paused frames to leave, once its last program has gone.
  constexpr Duration drain_timeout = 2s;
  bool has_owner = true;
  Time next_link_check{};
  Time last_in_use{};
  ask_for_prompt_wakeups();
  poller_.watch(receiver_.get(), [this] { receive(); });
  poller_.watch(owner.fd(), [&] {
    has_owner = false;
    poller_.forget(owner.fd());
  });
  while (true) {
    const Time now = monotonic_now();
    if (now >= next_link_check) {
      hub_.set_link(kernel_.link(settings_.interface).value_or(Netlink::Link{}).is_running);
      next_link_check = now + link_check_interval;
    }
    transmit(now);
    hub_.poll_programs();
    if (has_owner || hub_.has_programs()) last_in_use = now;
    if (last_in_use != now && (hub_.is_idle() || now - last_in_use > drain_timeout)) return;
    const Time next =
        std::min({std::max(hub_.next_deadline(), link_free_at_), next_link_check, hub_.update_sysfs(now)});
    poller_.wait(hub_.prepare_to_sleep() ? std::max(next, next > now ? now + min_sleep : now) : now);
  }
}

void InterfaceHub::receive() {
  constexpr int frames_at_once = 64;
  // While a program is behind, the socket's own queue holds the frames.
  if (hub_.is_backed_up(monotonic_now())) return std::this_thread::yield();
  for (int taken = 0; taken < frames_at_once; ++taken) {
    const ssize_t size = recv(receiver_.get(), frame_.data(), frame_.size(), MSG_DONTWAIT);
    if (size < static_cast<ssize_t>(ethernet_size)) return;
    // A virtual link does not pad short frames, so that is done here.
    const auto end = static_cast<std::size_t>(size);
    std::ranges::fill(ByteSpan{frame_}.first(std::max(end, min_frame_size)).subspan(end), 0);
    hub_.receive(ByteView{frame_}.first(std::max(end, min_frame_size)), monotonic_now());
  }
}

void InterfaceHub::transmit(Time now) {
  // The link makes up for a late wake-up, but never with a long burst.
  link_free_at_ = std::max(link_free_at_, now - verbs::lookahead / 4);
  while (link_free_at_ <= now && hub_.transmit(now, *this)) {
    // What the kernel refuses is lost, as on a wire.
    send(sender_.get(), claimed_.data(), claimed_.size(), MSG_DONTWAIT);
    link_free_at_ += wire_size(claimed_.size()) / settings_.speed;
  }
}

}  // namespace weft
