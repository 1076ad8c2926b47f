#include <poll.h>
#include <rte_mbuf.h>
#include <rte_vhost.h>
#include <spdlog/spdlog.h>
#include <sys/epoll.h>

#include <climits>
#include <map>
#include <mutex>

#include "dataplane/device_gate.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/mbuf_pool.hpp"
#include "net/text.hpp"

namespace weft {
namespace {

/// The back end of a vhost-user socket, with one queue pair. It uses DPDK's library rather than its driver, which
/// would add a pass over every burst and cannot say when a sleeping worker should wake.
class VhostDevice final : public Device {
 public:
  VhostDevice(const Attachment& attachment, Doorbell& link_changed)
      : path_{attachment.target}, is_client_{attachment.options == "client"}, link_changed_{link_changed} {}

  ~VhostDevice() override {
    if (pool_ == nullptr) return;
    rte_vhost_driver_unregister(path_.c_str());
    const std::scoped_lock lock{registry().mutex};
    registry().by_path.erase(path_);
  }

  void start(MbufPool& pool, std::size_t mtu) override {
    // Without these features (virtio 1.2 §5.1.3) a guest finishes its own frames, and uses one queue pair.
    constexpr std::uint64_t checksum_offloads = 0b11;            // bits 0 and 1
    constexpr std::uint64_t segmentation_offloads = 0x1ff << 6;  // bits 6 to 14
    constexpr std::uint64_t unwanted = checksum_offloads | segmentation_offloads | 1ULL << VIRTIO_NET_F_MQ;
    static const rte_vhost_device_ops callbacks = [] {
      rte_vhost_device_ops ops{};
      ops.new_device = [](int vid) { return find(vid).attach(vid); };
      ops.destroy_device = [](int vid) { find(vid).detach(vid); };
      return ops;
    }();
    {
      const std::scoped_lock lock{registry().mutex};
      registry().by_path[path_] = this;
      pool_ = pool.for_mtu(mtu);
    }
    const char* path = path_.c_str();
    if (rte_vhost_driver_register(path, is_client_ ? RTE_VHOST_USER_CLIENT : 0) != 0 ||
        rte_vhost_driver_disable_features(path, unwanted) != 0 ||
        rte_vhost_driver_callback_register(path, &callbacks) != 0 || rte_vhost_driver_start(path) != 0) {
      throw InputError{"cannot serve a vhost-user socket at " + quote(path_) +
                       "; check that its folder can be written"};
    }
  }

  void receive(Burst& burst, std::size_t most) override {
    if (const DeviceGate::Pass pass{gate_}) {
      burst.adopt(rte_vhost_dequeue_burst(vid_, from_guest, pool_, burst.end(), most));
    }
  }

  void transmit(Burst& burst) override {
    const DeviceGate::Pass pass{gate_};
    if (!pass) {
      losses().after_transmit[Drop::link_down] += burst.size();
      return burst.clear();
    }
    // A guest that does not merge buffers can have room, and yet never take a frame that is longer than one of them.
    const bool has_unmerged_room = one_buffer_a_frame_ && rte_vhost_avail_entries(vid_, to_guest) > 0;
    const std::uint16_t copied = rte_vhost_enqueue_burst(vid_, to_guest, burst.mbufs().data(), burst.size());
    if (copied == 0 && has_unmerged_room) {
      ++losses().after_transmit[Drop::mtu_exceeded];
      return burst.free_front(1);
    }
    rte_pktmbuf_free_bulk(burst.mbufs().data(), copied);
    burst.forget_front(copied);
  }

  std::optional<int> prepare_to_sleep() override {
    if (const DeviceGate::Pass pass{gate_}) {
      rte_vhost_vring ring{};
      if (rte_vhost_get_vhost_vring(vid_, from_guest, &ring) != 0 || ring.kickfd < 0) return std::nullopt;
      // The library may close the guest's eventfd at any time, so it is never read: its edges are enough.
      epoll_event on_kick{EPOLLIN | EPOLLET, {}};
      if (epoll_ctl(kicks_.get(), EPOLL_CTL_ADD, ring.kickfd, &on_kick) != 0 && errno != EEXIST) return std::nullopt;
      rte_vhost_enable_guest_notification(vid_, from_guest, 1);
    }
    return kicks_.get();
  }

  void wake(short events) override {
    if (std::array<epoll_event, 4> kicks{}; (events & POLLIN) != 0)
      epoll_wait(kicks_.get(), kicks.data(), kicks.size(), 0);
    if (const DeviceGate::Pass pass{gate_}) rte_vhost_enable_guest_notification(vid_, from_guest, 0);
  }

  bool pushes_back() const override { return true; }

  Link check_link() override {
    if (!gate_.is_open()) return Link::down;
    return newly_attached_.exchange(false) ? Link::replaced : Link::up;
  }

 private:
  static constexpr std::uint16_t to_guest = 0;
  static constexpr std::uint16_t from_guest = 1;
  static constexpr std::uint64_t mergeable_buffers = 1 << 15;
  static constexpr std::uint64_t packed_rings = 1ULL << 34;

  /// The library's callbacks name a connection but carry no pointer.
  struct Registry {
    std::mutex mutex;
    std::map<std::string, VhostDevice*> by_path;
  };

  static Registry& registry() {
    static Registry instance;
    return instance;
  }

  static VhostDevice& find(int vid) {
    std::array<char, PATH_MAX> path{};
    rte_vhost_get_ifname(vid, path.data(), path.size());
    const std::scoped_lock lock{registry().mutex};
    return *registry().by_path.at(path.data());
  }

  // These two run on the library's thread.
  int attach(int vid) {
    if (gate_.is_open()) {
      spdlog::warn("{}: a second guest connected, and is not served", path_);
      return -1;
    }
    for (const std::uint16_t queue : {to_guest, from_guest}) rte_vhost_enable_guest_notification(vid, queue, 0);
    std::uint64_t features = 0;
    rte_vhost_get_negotiated_features(vid, &features);
    // The library can count free buffers only in a split ring.
    one_buffer_a_frame_ = (features & (mergeable_buffers | packed_rings)) == 0;
    vid_ = vid;
    newly_attached_ = true;
    gate_.open();
    link_changed_.ring();
    return 0;
  }

  void detach(int vid) {
    if (vid != vid_) return;
    gate_.close();
    link_changed_.ring();
  }

  DeviceGate gate_;
  int vid_ = -1;
  bool one_buffer_a_frame_ = false;
  rte_mempool* pool_ = nullptr;
  std::string path_;
  bool is_client_;
  std::atomic<bool> newly_attached_ = false;
  Doorbell& link_changed_;
  FileDescriptor kicks_{checked(epoll_create1(EPOLL_CLOEXEC), "make an epoll descriptor")};
};

}  // namespace

std::unique_ptr<Device> open_vhost(const Attachment& attachment, Doorbell& link_changed) {
  return std::make_unique<VhostDevice>(attachment, link_changed);
}

}  // namespace weft
