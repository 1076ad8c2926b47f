// A plain forwarder on DPDK's rte_sched, from DIR/a.sock to DIR/b.sock. README.md says how it is set up, and why.

#include <rte_ip.h>
#include <rte_sched.h>
#include <rte_vhost.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdio>
#include <span>
#include <string>
#include <thread>

#include "options.hpp"
#include "port.hpp"

namespace vhost_load {
namespace {

constexpr std::uint16_t queue_size = 4096;
constexpr int no_guest = -1;
constexpr std::uint16_t to_guest = 0;
constexpr std::uint16_t from_guest = 1;

enum Socket : std::uint8_t { a, b };
enum TrafficClass : std::uint8_t { cnp, roce, best_effort = RTE_SCHED_TRAFFIC_CLASS_BE };

// The vhost library's callbacks and the signal handler take no context.
std::array<std::atomic<int>, 2> guests{no_guest, no_guest};
std::atomic<std::uint64_t> polls;
std::atomic<bool> stopping;

int on_new_guest(int guest) {
  std::array<char, PATH_MAX> path{};
  rte_vhost_get_ifname(guest, path.data(), path.size());
  for (const std::uint16_t ring : {to_guest, from_guest}) rte_vhost_enable_guest_notification(guest, ring, 0);
  guests[std::string_view{path.data()}.ends_with("/a.sock") ? a : b] = guest;
  return 0;
}

/// Returns once no poll can still be using the guest.
void on_guest_gone(int guest) {
  for (std::atomic<int>& each : guests) {
    if (each == guest) each = no_guest;
  }
  for (const std::uint64_t seen = polls; polls < seen + 2 && !stopping;)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

void serve(const std::string& path) {
  static rte_vhost_device_ops callbacks{};
  callbacks.new_device = on_new_guest;
  callbacks.destroy_device = on_guest_gone;
  require(rte_vhost_driver_register(path.c_str(), 0), "make " + path);
  require(rte_vhost_driver_callback_register(path.c_str(), &callbacks), "watch " + path);
  require(rte_vhost_driver_start(path.c_str()), "serve " + path);
}

/// One port with one pipe, whose token bucket is the limit. It has the classes of weft's `roce` preset.
rte_sched_port* make_scheduler(std::uint64_t bytes_per_second, std::uint32_t frame_size) {
  constexpr std::uint64_t period_ms = 10;
  constexpr std::uint64_t buckets_per_second = 5000;  // 200 us, which an idle port of weft's saves up too
  // rte_sched leaves the port's own rate to the NIC, and shapes only to rates below it.
  const std::uint64_t port_rate = 2 * bytes_per_second;
  const std::uint64_t bucket = std::max<std::uint64_t>(bytes_per_second / buckets_per_second, 2 * frame_size + 48);

  rte_sched_subport_profile_params subport_profile{port_rate, port_rate, {}, period_ms};
  std::ranges::fill(subport_profile.tc_rate, port_rate);
  rte_sched_pipe_params pipe{bytes_per_second, bucket, {}, period_ms, 1, {1, 1, 1, 1}};
  rte_sched_subport_params subport{1, {}, &pipe, 1, 1, nullptr};
  for (const TrafficClass each : {cnp, roce, best_effort}) {
    pipe.tc_rate[each] = bytes_per_second;
    subport.qsize[each] = queue_size;
  }
  rte_sched_port_params port{.name = "b",
                             .socket = 0,
                             .rate = port_rate,
                             .mtu = frame_size,
                             .frame_overhead = RTE_SCHED_FRAME_OVERHEAD_DEFAULT,
                             .n_subports_per_port = 1,
                             .subport_profiles = &subport_profile,
                             .n_subport_profiles = 1,
                             .n_max_subport_profiles = 1,
                             .n_pipes_per_subport = 1};
  rte_sched_port* scheduler = rte_sched_port_config(&port);
  require(scheduler != nullptr ? 0 : -EINVAL, "configure the scheduler's port");
  require(rte_sched_subport_config(scheduler, 0, &subport, 0), "configure the subport");
  require(rte_sched_subport_tc_ov_config(scheduler, 0, false), "turn oversubscription off");
  require(rte_sched_pipe_config(scheduler, 0, 0, 0), "configure the pipe");
  return scheduler;
}

TrafficClass classify(rte_mbuf* frame) {
  if (!is_ipv4(frame)) return best_effort;
  const unsigned dscp = rte_pktmbuf_mtod_offset(frame, rte_ipv4_hdr*, sizeof(rte_ether_hdr))->type_of_service >> 2;
  if (dscp >= 24 && dscp <= 31) return roce;
  return dscp == 48 ? cnp : best_effort;
}

class SchedForwarder {
 public:
  SchedForwarder(std::uint64_t bits_per_second, std::uint32_t frame_size)
      : pool_{make_pool("frames", frame_size, 2 * queue_size)},
        scheduler_{make_scheduler(bits_per_second / 8, frame_size)} {}

  /// The frames that were still queued at the end of the poll that received them.
  std::uint64_t held_back() const { return held_back_; }

  void poll(int guest_a, int guest_b) {
    const std::size_t arrived = enqueue(guest_a);
    dequeue(guest_b);
    held_back_ += std::min(arrived, queued_);
    // Only the frames that teach a switch its addresses go the other way, so that is seldom polled.
    if (polls.load(std::memory_order_relaxed) % 16 == 0) pass_back(guest_b, guest_a);
  }

 private:
  using Frames = std::array<rte_mbuf*, burst_size>;

  std::size_t enqueue(int guest) {
    Frames frames;
    const std::size_t count = rte_vhost_dequeue_burst(guest, from_guest, pool_, frames.data(), frames.size());
    if (count == 0) return 0;
    for (rte_mbuf* frame : std::span{frames}.first(count))
      rte_sched_port_pkt_write(scheduler_, frame, 0, 0, classify(frame), 0, RTE_COLOR_GREEN);
    const std::size_t taken = rte_sched_port_enqueue(scheduler_, frames.data(), count);
    queued_ += taken;
    return taken;
  }

  /// Sends until the shaper or the guest's ring refuses. Frames that the ring has no room for are tried again.
  void dequeue(int guest) {
    for (bool may_have_more = true; may_have_more;) {
      if (unsent_.empty() && queued_ > 0) {
        unsent_ = std::span{leaving_}.first(rte_sched_port_dequeue(scheduler_, leaving_.data(), leaving_.size()));
        queued_ -= unsent_.size();
      }
      if (unsent_.empty()) return;
      const std::size_t sent = rte_vhost_enqueue_burst(guest, to_guest, unsent_.data(), unsent_.size());
      rte_pktmbuf_free_bulk(unsent_.data(), sent);
      unsent_ = unsent_.subspan(sent);
      may_have_more = sent == burst_size;
    }
  }

  void pass_back(int from, int to) {
    Frames frames;
    const std::size_t count = rte_vhost_dequeue_burst(from, from_guest, pool_, frames.data(), frames.size());
    if (count == 0) return;
    rte_vhost_enqueue_burst(to, to_guest, frames.data(), count);
    rte_pktmbuf_free_bulk(frames.data(), count);
  }

  rte_mempool* pool_;
  rte_sched_port* scheduler_;
  Frames leaving_{};
  std::span<rte_mbuf*> unsent_;  // in leaving_
  std::size_t queued_ = 0;
  std::uint64_t held_back_ = 0;
};

/// Forwards until SIGTERM, and then prints its count.
void forward(std::span<char*> args) {
  if (args.size() != 4) throw UsageError{"usage: sched-forwarder DIR CORE FRAME_BYTES BITS_A_SECOND"};
  const std::string folder = args[0];
  const Runtime runtime{parse_number<unsigned>("CORE", args[1], 0, 1023)};
  SchedForwarder forwarder{parse_number<std::uint64_t>("BITS_A_SECOND", args[3], 1e4, 1e12),
                           parse_number<std::uint32_t>("FRAME_BYTES", args[2], 64, 9000)};
  std::signal(SIGTERM, [](int) { stopping = true; });
  serve(folder + "/a.sock");
  serve(folder + "/b.sock");
  for (; !stopping; polls.store(polls.load(std::memory_order_relaxed) + 1, std::memory_order_release)) {
    const int guest_a = guests[a];
    const int guest_b = guests[b];
    if (guest_a != no_guest && guest_b != no_guest) forwarder.poll(guest_a, guest_b);
  }
  std::printf("{\"held_back\":%ju}\n", forwarder.held_back());
  std::fflush(stdout);
  for (const char* name : {"/a.sock", "/b.sock"}) rte_vhost_driver_unregister((folder + name).c_str());
}

}  // namespace
}  // namespace vhost_load

int main(int argc, char** argv) try {
  vhost_load::forward({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "sched-forwarder: %s\n", error.what());
  return 1;
}
