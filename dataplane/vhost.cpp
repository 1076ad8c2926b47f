#include <poll.h>
#include <rte_mbuf.h>
#include <rte_vhost.h>
#include <sys/epoll.h>

#include <bit>
#include <climits>
#include <deque>
#include <map>
#include <mutex>

#include "base/text.hpp"
#include "dataplane/device_gate.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/mbuf_pool.hpp"
#include "os/eventfd.hpp"
#include "os/log.hpp"

namespace weft {
namespace {

/// The back end of a vhost-user socket. It uses DPDK's library rather than its driver, which would add a pass over
/// every burst and cannot say when a sleeping worker should wake. Frames go to the guest by its first queue pair.
class VhostDevice final : public Device {
 public:
  VhostDevice(const Attachment& attachment, std::size_t rx_queues, Doorbell& link_changed)
      : gate_{rx_queues + 1},
        offers_queues_{rx_queues > 1},
        path_{attachment.target},
        is_client_{attachment.options == "client"},
        link_changed_{link_changed} {}

  ~VhostDevice() override {
    if (pool_ == nullptr) return;
    rte_vhost_driver_unregister(path_.c_str());
    const std::scoped_lock lock{registry().mutex};
    registry().by_path.erase(path_);
  }

  void start(MbufPool& pool, std::size_t mtu, std::size_t rx_queues, std::size_t /*workers*/) override {
    for (std::size_t index = 0; index < rx_queues; ++index) queues_.emplace_back(*this, index, rx_queues);
    // Without these features (virtio 1.2 §5.1.3) a guest finishes its own frames.
    constexpr std::uint64_t checksum_offloads = 0b11;            // bits 0 and 1
    constexpr std::uint64_t segmentation_offloads = 0x1ff << 6;  // bits 6 to 14
    const std::uint64_t unwanted =
        checksum_offloads | segmentation_offloads | (offers_queues_ ? 0 : 1ULL << VIRTIO_NET_F_MQ);
    static const rte_vhost_device_ops callbacks = [] {
      rte_vhost_device_ops ops{};
      ops.new_device = [](int vid) { return find(vid)->attach(vid); };
      ops.destroy_device = [](int vid) { find(vid)->detach(vid); };
      ops.vring_state_changed = [](int vid, std::uint16_t ring, int enabled) {
        find(vid)->on_ring(vid, ring, enabled != 0);
        return 0;
      };
      ops.destroy_connection = [](int vid) { find(vid)->enabled_pairs_.erase(vid); };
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
                       "; check that its folder can be written, and that there are under 1024 such sockets and guests"};
    }
  }

  RxQueue& rx_queue(std::size_t index) override { return queues_[index]; }
  void refit(MbufPool& pool, std::size_t mtu) override { pool_ = pool.for_mtu(mtu); }

  void transmit(Burst& burst, std::size_t /*queue*/, DropCounts& lost) override {
    const DeviceGate::Pass pass{gate_, queues_.size()};
    if (!pass) {
      lost[Drop::link_down] += burst.size();
      return burst.clear();
    }
    // A guest that does not merge buffers can have room, and yet never take a frame that is longer than one of them.
    const bool has_unmerged_room = one_buffer_a_frame_ && rte_vhost_avail_entries(vid_, to_guest) > 0;
    const std::uint16_t copied = rte_vhost_enqueue_burst(vid_, to_guest, burst.mbufs().data(), burst.size());
    if (copied == 0 && has_unmerged_room) {
      ++lost[Drop::mtu_exceeded];
      return burst.free_front(1);
    }
    rte_pktmbuf_free_bulk(burst.mbufs().data(), copied);
    burst.forget_front(copied);
  }

  bool pushes_back() const override { return true; }

  Link check_link() override {
    if (!gate_.is_open()) return Link::down;
    return newly_attached_.exchange(false) ? Link::replaced : Link::up;
  }

 private:
  static constexpr std::uint16_t to_guest = 0;
  static constexpr unsigned max_pairs = 64;
  static constexpr std::uint64_t mergeable_buffers = 1 << 15;
  static constexpr std::uint64_t packed_rings = 1ULL << 34;

  static std::uint16_t from_guest(unsigned pair) { return static_cast<std::uint16_t>(2 * pair + 1); }

  /// One of weft's receive queues. The guest chooses how many queue pairs it has, and they are dealt out to these.
  class Queue final : public RxQueue {
   public:
    Queue(VhostDevice& device, std::size_t index, std::size_t count) : device_{device}, index_{index} {
      for (std::size_t pair = index; pair < max_pairs; pair += count) own_pairs_ |= std::uint64_t{1} << pair;
      epoll_event on_change{EPOLLIN | EPOLLET, {}};
      checked(epoll_ctl(kicks_.get(), EPOLL_CTL_ADD, changed_.get(), &on_change), "watch an eventfd");
    }

    void receive(Burst& burst, std::size_t max_frames) override {
      const DeviceGate::Pass pass{device_.gate_, index_};
      if (!pass) return;
      for (std::uint64_t untried = pairs(); untried != 0 && burst.empty(); untried &= ~(std::uint64_t{1} << last_)) {
        last_ = (last_ + 1 + std::countr_zero(std::rotr(untried, static_cast<int>(last_ + 1)))) % max_pairs;
        burst.adopt(rte_vhost_dequeue_burst(device_.vid_, from_guest(last_), device_.pool_, burst.end(), max_frames));
      }
    }

    std::optional<int> prepare_to_sleep() override {
      bool can_sleep = true;
      for_each_ring([&](std::uint16_t id) {
        rte_vhost_vring ring{};
        // The library may close the guest's eventfd at any time, so it is never read: its edges are enough.
        epoll_event on_kick{EPOLLIN | EPOLLET, {}};
        can_sleep = can_sleep && rte_vhost_get_vhost_vring(device_.vid_, id, &ring) == 0 && ring.kickfd >= 0 &&
                    (epoll_ctl(kicks_.get(), EPOLL_CTL_ADD, ring.kickfd, &on_kick) == 0 || errno == EEXIST);
        if (can_sleep) rte_vhost_enable_guest_notification(device_.vid_, id, 1);
      });
      return can_sleep ? std::optional{kicks_.get()} : std::nullopt;
    }

    void wake(short events) override {
      if (std::array<epoll_event, max_pairs> kicks; (events & POLLIN) != 0)
        epoll_wait(kicks_.get(), kicks.data(), kicks.size(), 0);
      for_each_ring([&](std::uint16_t id) { rte_vhost_enable_guest_notification(device_.vid_, id, 0); });
    }

    /// Ends a sleep that began before the guest's rings changed.
    void interrupt() const { signal_eventfd(changed_.get()); }

   private:
    std::uint64_t pairs() const { return own_pairs_ & device_.pairs_.load(); }

    template <typename Reader>
    void for_each_ring(Reader visit) {
      const DeviceGate::Pass pass{device_.gate_, index_};
      for (std::uint64_t rest = pass ? pairs() : 0; rest != 0; rest &= rest - 1)
        visit(from_guest(std::countr_zero(rest)));
    }

    VhostDevice& device_;
    std::size_t index_;
    std::uint64_t own_pairs_ = 0;
    unsigned last_ = 0;  // the pair that was last read
    FileDescriptor kicks_{checked(epoll_create1(EPOLL_CLOEXEC), "make an epoll descriptor")};
    FileDescriptor changed_ = open_eventfd();
  };

  /// Finds a device from a connection, since the library's callbacks name a connection but carry no pointer.
  struct Registry {
    std::mutex mutex;
    std::map<std::string, VhostDevice*> by_path;
  };

  static Registry& registry() {
    static Registry instance;
    return instance;
  }

  /// Holds the registry for the length of a callback, so that a device that is going waits for it.
  struct Found {
    std::unique_lock<std::mutex> lock;
    VhostDevice* device;

    VhostDevice* operator->() const { return device; }
  };

  static Found find(int vid) {
    std::array<char, PATH_MAX> path{};
    rte_vhost_get_ifname(vid, path.data(), path.size());
    return {std::unique_lock{registry().mutex}, registry().by_path.at(path.data())};
  }

  // These callbacks run on the library's thread.
  int attach(int vid) {
    if (gate_.is_open()) {
      log_warning("{}: a second guest connected, and is not served", path_);
      return -1;
    }
    for (std::uint16_t ring = 0; ring < rte_vhost_get_vring_num(vid); ++ring)
      rte_vhost_enable_guest_notification(vid, ring, 0);
    std::uint64_t features = 0;
    rte_vhost_get_negotiated_features(vid, &features);
    // The library can count free buffers only in a split ring.
    one_buffer_a_frame_ = (features & (mergeable_buffers | packed_rings)) == 0;
    vid_ = vid;
    newly_attached_ = true;
    publish_pairs();
    gate_.open();
    for (const Queue& queue : queues_) queue.interrupt();
    link_changed_.ring();
    return 0;
  }

  void on_ring(int vid, std::uint16_t ring, bool enabled) {
    const unsigned pair = ring / 2U;
    if (pair == 0 || ring != from_guest(pair)) return;
    if (pair >= max_pairs) {
      if (enabled) log_warning("{}: only the first {} of the guest's queue pairs are read", path_, max_pairs);
      return;
    }
    std::uint64_t& pairs = enabled_pairs_[vid];
    pairs = (pairs & ~(std::uint64_t{1} << pair)) | std::uint64_t{enabled} << pair;
    if (vid != vid_) return;
    publish_pairs();
    for (const Queue& queue : queues_) queue.interrupt();
  }

  /// A guest that is served always has its first pair.
  void publish_pairs() { pairs_ = enabled_pairs_[vid_] | 1; }

  void detach(int vid) {
    if (vid != vid_) return;
    gate_.close();
    link_changed_.ring();
  }

  DeviceGate gate_;  // a place for each receive queue, and then one for sending
  bool offers_queues_;
  int vid_ = -1;
  std::atomic<std::uint64_t> pairs_ = 0;
  std::map<int, std::uint64_t> enabled_pairs_;  // a bit for each queue pair, by connection
  std::deque<Queue> queues_;
  bool one_buffer_a_frame_ = false;
  rte_mempool* pool_ = nullptr;
  std::string path_;
  bool is_client_;
  std::atomic<bool> newly_attached_ = false;
  Doorbell& link_changed_;
};

}  // namespace

std::unique_ptr<Device> open_vhost(const Attachment& attachment, std::size_t rx_queues, Doorbell& link_changed) {
  return std::make_unique<VhostDevice>(attachment, rx_queues, link_changed);
}

}  // namespace weft
