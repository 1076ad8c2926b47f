#include "lab/live/live_host.hpp"

#include "os/tun.hpp"

namespace weft::lab {
namespace {

verbs::PortSettings on_interface(verbs::PortSettings settings, unsigned interface) {
  settings.interface = interface;
  return settings;
}

}  // namespace

LiveHost::LiveHost(HostHandles handles, const verbs::PortSettings& settings, Poller& poller, LiveClock& clock)
    : namespaces_{std::move(handles.namespaces)},
      interface_{handles.interface},
      tap_{std::move(handles.tap)},
      kernel_{std::move(handles.netlink)},
      poller_{poller},
      clock_{clock},
      hub_{std::move(handles.hub), verbs::Hub::Place::lab, on_interface(settings, interface_), poller, clock.shared()} {
  poller.watch(tap_.get(), [this] { read_tap(); });
}

void LiveHost::read_tap() {
  constexpr int frames_at_once = 32;
  // A user may raise the MTU, and the switch must then see the frame whole to refuse it.
  std::array<std::uint8_t, max_frame_size + 1> frame;
  const Time now = clock_.read(monotonic_now());
  for (int taken = 0; taken < frames_at_once; ++taken) {
    const ssize_t size = read(tap_.get(), frame.data(), frame.size());
    if (size < 0 && errno == EBADFD) poller_.forget(tap_.get());  // the interface has been deleted
    if (size < static_cast<ssize_t>(ethernet_size)) return;
    hub_.send({now, ByteView{frame}.first(std::min(static_cast<std::size_t>(size), frame.size()))});
  }
}

void LiveHost::receive(const Packet& packet, Time now, NamedDrops& /*drops*/) {
  const ByteView frame = packet.head();
  if (!hub_.receive(frame, now) && write(tap_.get(), frame.data(), frame.size()) < 0) ++refused_by_kernel_;
}

void LiveHost::set_carrier(bool up) {
  if (std::exchange(carrier_, up) == up) return;
  set_tap_carrier(tap_, up);
  hub_.set_link(up);
}

NamedDrops LiveHost::drops() {
  NamedDrops drops = hub_.counters().drops;
  if (refused_by_kernel_ > 0) drops["host_interface_down"] = refused_by_kernel_;
  return drops;
}

std::uint64_t LiveHost::kernel_drops() {
  const std::optional<Netlink::Link> link = kernel_.link(interface_);
  return link ? link->frames_dropped : 0;
}

}  // namespace weft::lab
