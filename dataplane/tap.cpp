#include <net/if.h>
#include <poll.h>

#include <atomic>

#include "base/text.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/kernel_device.hpp"
#include "os/log.hpp"
#include "os/netlink.hpp"
#include "os/tun.hpp"

namespace weft {
namespace {

FileDescriptor open_port_tap(const std::string& name) {
  try {
    return open_tun(name, TunKind::offloading_tap);
  } catch (const std::system_error& error) {
    throw InputError{error.code() == std::errc::operation_not_permitted
                         ? "making a tap needs CAP_NET_ADMIN; use sudo, or a namespace of your own (unshare -rn)"
                         : quote(name) + " exists, and is in use or not a tap; choose another name"};
  }
}

/// A tap interface, which may be moved to another network namespace while it is in use. It has a descriptor to sleep
/// on and takes offloads, neither of which DPDK's tap driver offers here.
class TapDevice final : public KernelDevice {
 public:
  TapDevice(const std::string& name, bool coalesces, std::optional<std::size_t> mtu)
      : KernelDevice{coalesces}, name_{name}, file_{open_port_tap(name)} {
    try {
      Netlink kernel;
      const unsigned interface = if_nametoindex(name.c_str());
      if (mtu) kernel.set_mtu(interface, *mtu);
      kernel.set_up(interface);
    } catch (const std::system_error& error) {
      // An administrator may have made the tap for this user, and has then set it up already.
      log_debug("the tap {} stays as it is: {}", name, error.what());
    }
    drops_seen_ = tap_transmit_drops(file_).value_or(0);
  }

  void transmit(Burst& burst, std::size_t /*queue*/, DropCounts& lost) override {
    while (!burst.empty()) {
      Message message;
      gather(burst.mbufs(), message);
      if (writev(file_.get(), message.pieces.data(), static_cast<int>(message.piece_count)) >= 0) {
        burst.free_front(message.frames);
      } else if (errno == EAGAIN) {
        return;
      } else {
        drop_first(burst, errno, lost);
      }
    }
  }

  /// A deleted tap reports an error for ever, so the worker then waits on no descriptor at all.
  std::optional<int> prepare_to_sleep() override { return deleted_ ? -1 : file_.get(); }

  /// A tap can be written to exactly while it is up, whichever namespace it is in.
  Link check_link() override {
    pollfd state{file_.get(), POLLOUT, 0};
    poll(&state, 1, 0);
    if ((state.revents & POLLERR) != 0 && !std::exchange(reported_deleted_, true)) {
      log_warning("the tap {} was deleted, by itself or with its namespace; restart weft to make it again", name_);
    }
    return state.revents == POLLOUT ? Link::up : Link::down;
  }

  void read_statistics() override {
    // The kernel drops only when the tap's queue is full, so a tap that gave no frames has nothing new to tell.
    if (!has_given_frames_.exchange(false, std::memory_order_relaxed)) return;
    const std::optional<std::uint64_t> drops = tap_transmit_drops(file_);
    if (drops > drops_seen_) losses().overruns += *drops - std::exchange(drops_seen_, *drops);
  }

 private:
  bool fetch() override {
    const ssize_t size = read(file_.get(), scratch().data(), scratch().size());
    deleted_ = size < 0 && errno == EBADFD;
    if (size <= 0) return false;
    has_given_frames_.store(true, std::memory_order_relaxed);
    accept(scratch().first(static_cast<std::size_t>(size)));
    return true;
  }

  std::string name_;
  FileDescriptor file_;
  bool deleted_ = false;                        // as the worker knows it
  bool reported_deleted_ = false;               // by the control thread
  std::atomic<bool> has_given_frames_ = false;  // since the statistics were last read
  std::uint64_t drops_seen_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_tap(const Attachment& attachment, std::optional<std::size_t> mtu) {
  return std::make_unique<TapDevice>(attachment.target, attachment.has_option("gro"), mtu);
}

}  // namespace weft
