#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "base/text.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/kernel_device.hpp"
#include "dataplane/kernel_filter.hpp"
#include "net/address.hpp"
#include "os/interfaces.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

/// A packet socket on one of the kernel's interfaces. DPDK's driver for these ignores offload requests, so TCP cannot
/// cross it from a veth with default settings.
///
/// Frames arrive in a ring, which can be polled without a system call. A frame that is too long for a slot leaves a
/// stub there and waits whole in the socket's queue, so order is kept.
class AfPacketDevice final : public KernelDevice {
 public:
  AfPacketDevice(const Attachment& attachment, Bytes ring_memory)
      : KernelDevice{attachment.has_option("gro")},
        name_{attachment.target},
        is_shared_{attachment.has_option("shared")},
        socket_{open_socket()},
        slot_count_{slots_in(ring_memory)} {
    set_option(SOL_PACKET, PACKET_VERSION, int{TPACKET_V2});
    set_option(SOL_PACKET, PACKET_VNET_HDR, 1);
    set_option(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
    set_option(SOL_PACKET, PACKET_COPY_THRESH, 1);
    for (const auto& [forced, capped] : {std::pair{SO_RCVBUFFORCE, SO_RCVBUF}, {SO_SNDBUFFORCE, SO_SNDBUF}}) {
      if (setsockopt(socket_.get(), SOL_SOCKET, forced, &queue_bytes, sizeof queue_bytes) != 0) {
        set_option(SOL_SOCKET, capped, queue_bytes);
      }
    }
    warn_of_small_queue();
    if (!interface_.is_up().value_or(true)) log_warning("{0} is switched off; to use it: ip link set {0} up", name_);
    if (!interface_.is_ethernet().value_or(true)) throw InputError{quote(name_) + " is not an Ethernet interface"};
    KernelFilter::exempt(socket_.get());
    if (const std::optional<int> index = interface_.index()) keep_kernel_off(*index);
    set_option(SOL_PACKET, PACKET_RX_RING, tpacket_req{block_size, ring_size() / block_size, slot_size, slot_count_});
    void* ring = mmap(nullptr, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, socket_.get(), 0);
    checked(ring == MAP_FAILED ? -1 : 0, "map the receive ring of " + name_);
    ring_ = static_cast<std::uint8_t*>(ring);
    if (interface_.is_running()) read_link_speed();
  }

  ~AfPacketDevice() override { munmap(ring_, ring_size()); }

  DeviceFacts facts() const override {
    const int mtu = checked(interface_.mtu().value_or(-1), "read the MTU of " + name_);
    DeviceFacts facts{static_cast<std::size_t>(mtu), std::nullopt};
    if (interface_.has_pause_settings()) {
      facts.pauses_in = PausesIn::taken;
      facts.pauses_out = PausesOut::unknown;
    }
    return facts;
  }

  void transmit(Burst& burst, std::size_t /*queue*/, DropCounts& lost) override {
    std::array<Message, Burst::capacity> messages;
    std::array<mmsghdr, Burst::capacity> headers;
    while (!burst.empty()) {
      unsigned count = 0;
      for (std::size_t gathered = 0; gathered < burst.size(); gathered += messages[count++].frames) {
        gather(burst.mbufs().subspan(gathered), messages[count]);
        headers[count] = {};
        headers[count].msg_hdr.msg_iov = messages[count].pieces.data();
        headers[count].msg_hdr.msg_iovlen = messages[count].piece_count;
      }
      const int sent = sendmmsg(socket_.get(), headers.data(), count, MSG_DONTWAIT);
      if (sent > 0) {
        std::size_t frames = 0;
        for (const Message& message : std::span{messages}.first(static_cast<std::size_t>(sent)))
          frames += message.frames;
        burst.free_front(frames);
      } else if (const int error = errno; error == EAGAIN || (error == ENOBUFS && has_frames_queued())) {
        return;
      } else {
        drop_first(burst, error, lost);
      }
    }
  }

  std::optional<int> prepare_to_sleep() override { return socket_.get(); }

  void wake(short events) override {
    // A link that goes down leaves an error, which would end every later sleep until it was read.
    int error = 0;
    socklen_t size = sizeof error;
    if ((events & POLLERR) != 0) getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  }

  /// The socket outlives its interface, so an interface that is made again only has to be bound again.
  Link check_link() override {
    const std::optional<int> index = interface_.index();
    if (!index) return Link::down;
    sockaddr_ll address{};
    socklen_t size = sizeof address;
    getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    const bool replaced = address.sll_ifindex != *index;
    if ((replaced && !bind_to(*index)) || !interface_.is_running()) return Link::down;
    warn_of_new_mtu();
    if (replaced) is_nic_ = interface_.has_pause_settings();
    read_link_speed();
    return replaced ? Link::replaced : Link::up;
  }

  std::optional<Rate> link_speed() const override {
    const Rate speed = link_speed_.load(std::memory_order_relaxed);
    return speed > Rate{} ? std::optional{speed} : std::nullopt;
  }

  void read_statistics() override {
    tpacket_stats since_last{};
    socklen_t size = sizeof since_last;
    if (getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &since_last, &size) == 0) {
      losses().overruns += since_last.tp_drops;
    }
  }

 private:
  static constexpr unsigned slot_size = 2048;
  static constexpr unsigned block_size = 64 * 1024;
  static constexpr int queue_bytes = 8 << 20;

  void read_link_speed() {
    link_speed_.store(is_nic_ ? interface_.speed().value_or(Rate{}) : Rate{}, std::memory_order_relaxed);
  }

  /// How many slots the receive ring gets. The ring keeps a lossless priority lossless while the worker is off its
  /// core: 4,096 slots are 50 ms at 1G.
  static unsigned slots_in(Bytes memory) {
    return std::clamp(std::bit_floor(static_cast<unsigned>(memory.count / slot_size)), 256U, 4096U);
  }
  unsigned ring_size() const { return slot_size * slot_count_; }

  static FileDescriptor open_socket() {
    const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 && errno == EPERM) {
      throw InputError{"an af_packet port needs CAP_NET_RAW; use sudo, or a namespace of your own (unshare -rn)"};
    }
    return FileDescriptor{checked(fd, "open a packet socket")};
  }

  /// Whether the kernel still holds frames that were sent. A full qdisc and a veth that refuses a frame for good give
  /// the same error, and only the qdisc holds earlier frames.
  bool has_frames_queued() const {
    int bytes = 0;
    return ioctl(socket_.get(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
  }

  void warn_of_small_queue() const {
    int granted = 0;
    socklen_t size = sizeof granted;
    getsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &granted, &size);
    static std::atomic<bool> warned = false;
    if (granted >= queue_bytes || warned.exchange(true)) return;
    log_warning(
        "af_packet ports can hold only {} KB of jumbo and offloaded frames, so bursts may be lost as rx_overrun; "
        "to fix it: sudo sysctl net.core.rmem_max={}",
        granted / 1000, queue_bytes / 2);
  }

  void warn_of_new_mtu() {
    const int before = std::exchange(mtu_, interface_.mtu().value_or(mtu_));
    if (before != 0 && before != mtu_) log_warning("{}: its MTU is now {}; restart weft to use that", name_, mtu_);
  }

  template <typename Value>
  void set_option(int level, int option, const Value& value) {
    checked(setsockopt(socket_.get(), level, option, &value, sizeof value), "set up the packet socket for " + name_);
  }

  /// Keeps the kernel's stack off the interface. An interface that has been made again needs a new filter.
  void keep_kernel_off(int index) {
    if (is_shared_ || index == filtered_index_) return;
    filter_.emplace(index);
    filtered_index_ = index;
    if (const std::optional<IpAddress> address = interface_.ipv4_address()) {
      log_warning("{} has the machine's address {}, which is out of reach by it while it is a port", name_,
                  to_text(*address));
    }
  }

  bool bind_to(int index) {
    try {
      keep_kernel_off(index);
    } catch (const InputError& error) {
      if (std::exchange(refused_index_, index) != index) log_warning("{}", error.what());
      return false;
    }
    sockaddr_ll address{};
    address.sll_family = AF_PACKET;
    address.sll_protocol = htons(ETH_P_ALL);
    address.sll_ifindex = index;
    return make_promiscuous(socket_.get(), index) &&
           bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  std::uint8_t* slot(unsigned index) const { return ring_ + std::size_t{slot_size} * (index & (slot_count_ - 1)); }
  static std::atomic_ref<std::uint32_t> status_of(std::uint8_t* slot) {
    return std::atomic_ref{reinterpret_cast<tpacket2_hdr*>(slot)->tp_status};
  }

  bool fetch() override {
    if (std::exchange(holds_slot_, false))
      status_of(slot(next_ - 1)).store(TP_STATUS_KERNEL, std::memory_order_release);
    std::uint8_t* start = slot(next_);
    const std::uint32_t status = status_of(start).load(std::memory_order_acquire);
    if ((status & TP_STATUS_USER) == 0) return false;
    ++next_;
    holds_slot_ = true;

    const auto& frame = *reinterpret_cast<const tpacket2_hdr*>(start);
    std::optional<StrippedTag> tag;
    if ((status & TP_STATUS_VLAN_VALID) != 0) {
      tag = {(status & TP_STATUS_VLAN_TPID_VALID) != 0 ? frame.tp_vlan_tpid : ether_type::vlan, frame.tp_vlan_tci};
    }
    const std::size_t size = sizeof(OffloadRequest) + frame.tp_len;
    if (frame.tp_snaplen == frame.tp_len) {
      accept({start + frame.tp_mac - sizeof(OffloadRequest), size}, tag);
    } else if ((status & TP_STATUS_COPY) != 0 && read_queued() == static_cast<ssize_t>(size)) {
      accept(scratch().first(size), tag);
    } else {
      ++losses().before_receive[Drop::rx_overrun];
    }
    return true;
  }

  ssize_t read_queued() {
    const auto read = [&] { return recv(socket_.get(), scratch().data(), scratch().size(), MSG_DONTWAIT); };
    const ssize_t size = read();
    // A pending error comes out ahead of the frame, which must still be taken to keep the queue in step with the ring.
    return size < 0 && errno == ENETDOWN ? read() : size;
  }

  std::string name_;
  bool is_shared_;  // whether the kernel's stack may use the interface too
  std::optional<KernelFilter> filter_;
  int filtered_index_ = 0;
  int refused_index_ = 0;  // the index of an interface that could not be filtered, and so stays unused
  FileDescriptor socket_;
  InterfaceQuery interface_{socket_.get(), name_};
  bool is_nic_ = interface_.has_pause_settings();
  std::atomic<Rate> link_speed_;  // zero for none
  int mtu_ = 0;
  unsigned slot_count_;
  std::uint8_t* ring_ = nullptr;
  unsigned next_ = 0;
  bool holds_slot_ = false;
};

}  // namespace

std::unique_ptr<Device> open_af_packet(const Attachment& attachment, Bytes ring_memory) {
  return std::make_unique<AfPacketDevice>(attachment, ring_memory);
}

}  // namespace weft
