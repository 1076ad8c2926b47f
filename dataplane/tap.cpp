#include <fcntl.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <atomic>
#include <thread>

#include "base/text.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/kernel_device.hpp"
#include "os/log.hpp"
#include "os/netlink.hpp"

namespace weft {
namespace {

/// The frames that the kernel has dropped on their way out of an interface of this thread's network namespace.
std::optional<std::uint64_t> transmit_drops(const std::string& name) {
  try {
    const auto link = verbs::Netlink{}.link(if_nametoindex(name.c_str()));
    return link ? std::optional{link->frames_dropped} : std::nullopt;
  } catch (const std::system_error&) {
    return std::nullopt;  // no descriptor is free
  }
}

/// A tap interface, which may be moved to another network namespace while it is in use. It has a descriptor to sleep
/// on and takes offloads, neither of which DPDK's tap driver offers here.
class TapDevice final : public KernelDevice {
 public:
  TapDevice(const std::string& name, bool coalesces, std::optional<std::size_t> mtu)
      : KernelDevice{coalesces}, name_{name}, file_{open_tun()} {
    ifreq request = interface_request(name);
    request.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR;
    if (ioctl(file_.get(), TUNSETIFF, &request) != 0) {
      throw InputError{errno == EPERM
                           ? "making a tap needs CAP_NET_ADMIN; use sudo, or a namespace of your own (unshare -rn)"
                           : quote(name) + " exists, and is in use or not a tap; choose another name"};
    }
    checked(ioctl(file_.get(), TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN),
            "turn on offloads for " + name);

    // These fail on a tap that an administrator made for this user, who then has set it up already.
    const FileDescriptor control{checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket")};
    request.ifr_mtu = static_cast<int>(mtu.value_or(0));
    if (mtu) ioctl(control.get(), SIOCSIFMTU, &request);
    if (ioctl(control.get(), SIOCGIFFLAGS, &request) == 0) {
      request.ifr_flags |= IFF_UP;
      ioctl(control.get(), SIOCSIFFLAGS, &request);
    }
    drops_seen_ = transmit_drops(name).value_or(0);
  }

  void transmit(Burst& burst) override {
    while (!burst.empty()) {
      Message message;
      gather(burst.mbufs(), message);
      if (writev(file_.get(), message.pieces.data(), static_cast<int>(message.piece_count)) >= 0) {
        burst.free_front(message.frames);
      } else if (errno == EAGAIN) {
        return;
      } else {
        drop_first(burst, errno);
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
    ifreq request{};
    if (ioctl(file_.get(), TUNGETIFF, &request) != 0) return;
    const FileDescriptor its_namespace{ioctl(file_.get(), TUNGETDEVNETNS)};
    std::optional<std::uint64_t> drops;
    std::jthread{[&] {
      if (its_namespace.get() < 0 || setns(its_namespace.get(), CLONE_NEWNET) == 0)
        drops = transmit_drops(request.ifr_name);
    }}.join();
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
