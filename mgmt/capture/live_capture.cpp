#include "mgmt/capture/live_capture.hpp"

#include <pcap/pcap.h>

#include <boost/lockfree/spsc_queue.hpp>
#include <nlohmann/json.hpp>

#include "config/json.hpp"
#include "mgmt/capture/pcapng.hpp"
#include "os/clock.hpp"

namespace weft {
namespace {

constexpr std::uint32_t max_snap_length = 65'535;
constexpr std::size_t all_rings_size = 16 << 20;
constexpr std::size_t min_ring_size = 256 << 10;

/// The record that goes before each frame's bytes in a ring.
struct Entry {
  Tap::Sighting sighting;
  std::uint32_t length = 0;
  std::uint32_t kept = 0;
};

std::optional<Drop> reason_named(const std::string& name) {
  if (name == "any") return {};
  const auto* found = std::ranges::find(drop_reasons, name, &DropReason::name);
  if (found != drop_reasons.end()) return found->drop;
  std::vector<std::string> names{"any"};
  for (const DropReason& reason : drop_reasons) names.emplace_back(reason.name);
  throw InputError{"no drop has the reason " + quote(name) + "; " + suggest(name, names)};
}

}  // namespace

CaptureRequest CaptureRequest::parse(const std::string& body) {
  const Json asked =
      api::read_body(body, std::vector<std::string>{"port", "direction", "drop", "filter", "snap", "count"});
  const auto value_of = [&](const char* key) {
    return Setting::argument(key,
                             asked.at(key).is_string() ? asked.at(key).get<std::string>() : json_text(asked.at(key)));
  };
  CaptureRequest request{.port = asked.value("port", ""), .filter = asked.value("filter", "")};
  if (asked.contains("direction")) {
    if (asked.contains("drop")) throw InputError{"a drop has no direction; remove one of the two"};
    const std::size_t direction = value_of("direction").choice({"in", "out", "both"});
    request.received = direction != 1;
    request.sent = direction != 0;
  }
  if (asked.contains("drop")) {
    request.reason = reason_named(lower_case(value_of("drop").scalar));
    request.dropped = true;
    request.received = request.sent = false;
  }
  request.snap_length = asked.contains("snap")
                            ? static_cast<std::uint32_t>(value_of("snap").integer(1, max_snap_length))
                            : max_snap_length;
  if (asked.contains("count")) request.count = value_of("count").integer(1, std::numeric_limits<std::int64_t>::max());
  return request;
}

class LiveCapture::Filter {
 public:
  explicit Filter(const std::string& text) {
    constexpr std::size_t max_text_size = 1024;
    constexpr unsigned max_instructions = 512;
    if (text.size() > max_text_size) throw InputError{"a filter has at most 1024 characters"};
    const std::unique_ptr<pcap, void (*)(pcap*)> format{pcap_open_dead(DLT_EN10MB, max_snap_length), pcap_close};
    if (pcap_compile(format.get(), &program_, text.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0) {
      throw InputError{quote(text) + " is not a filter: " + quote(pcap_geterr(format.get())) +
                       "; write it as for tcpdump, like 'udp port 4791'"};
    }
    // A filter that loops is refused: `protochain` does, for as long as a frame likes.
    const auto jumps_back = [](const bpf_insn& step) {
      return step.code == (BPF_JMP | BPF_JA) && step.k > max_instructions;
    };
    if (program_.bf_len <= max_instructions &&
        std::ranges::none_of(std::span{program_.bf_insns, program_.bf_len}, jumps_back))
      return;
    pcap_freecode(&program_);
    throw InputError{"this filter could take too long over a frame; use a shorter one, without protochain"};
  }
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  ~Filter() { pcap_freecode(&program_); }

  bool passes(ByteView frame) const {
    const auto size = static_cast<bpf_u_int32>(frame.size());
    const pcap_pkthdr sizes{{}, size, size};
    return pcap_offline_filter(&program_, &sizes, frame.data()) != 0;
  }

 private:
  bpf_program program_{};
};

class LiveCapture::RingTap final : public Tap {
 public:
  /// The capture's interfaces for one switch: one for each port that it had, or for the one that was asked for, and
  /// then one for all else.
  struct Interfaces {
    std::uint32_t first = 0;
    std::uint32_t ports = 0;
    std::optional<PortId> only;
  };

  RingTap(const LiveCapture& capture, Interfaces interfaces)
      : request_{capture.request_},
        filter_{capture.filter_},
        interfaces_{interfaces},
        removed_(interfaces.ports),
        ring_{capture.ring_size_} {}

  void see(const Sighting& sighting, const Packet& packet) override {
    if (!wants(sighting) || packet.size() > max_snap_length) return;
    if (!packet.is_one_piece()) packet.copy_to(joined_.get());
    const ByteView frame{packet.is_one_piece() ? packet.data() : joined_.get(), packet.size()};
    if (!filter_->passes(frame)) return;
    const auto length = static_cast<std::uint32_t>(frame.size());
    Entry entry{sighting, length, std::min(length, request_.snap_length)};
    if (sighting.port < removed_.size() && removed_[sighting.port].load(std::memory_order_relaxed))
      entry.sighting.port = static_cast<PortId>(interfaces_.ports);
    if (ring_.write_available() < sizeof entry + entry.kept) {
      missed_.store(missed() + 1, std::memory_order_relaxed);
      return;
    }
    ring_.push(bytes_of(entry).data(), sizeof entry);
    ring_.push(frame.data(), entry.kept);
  }

  /// Adds the frames that have come whole. Their bytes last until the next call.
  void take(std::vector<pcapng::Frame>& frames, const Calendar& calendar) {
    taken_.erase(taken_.begin(), taken_.begin() + static_cast<std::ptrdiff_t>(used_));
    const std::size_t left = taken_.size();
    taken_.resize(left + ring_.read_available());
    if (taken_.size() > left) ring_.pop(&taken_[left], taken_.size() - left);
    for (used_ = 0; used_ + sizeof(Entry) <= taken_.size();) {
      const auto [sighting, length, kept] = load<Entry>(&taken_[used_]);
      if (used_ + sizeof(Entry) + kept > taken_.size()) break;
      const std::uint32_t place = interfaces_.only ? 0 : std::min<std::uint32_t>(sighting.port, interfaces_.ports);
      pcapng::Frame& frame =
          frames.emplace_back(pcapng::Frame{interfaces_.first + place, calendar.since_1970(sighting.time), length,
                                            ByteView{taken_}.subspan(used_ + sizeof(Entry), kept)});
      if (sighting.point == Point::dropped) {
        frame.comment = "dropped: " + std::string{drop_reasons.at(static_cast<std::size_t>(sighting.reason)).name};
      } else {
        frame.direction = sighting.point == Point::received ? pcapng::Direction::in : pcapng::Direction::out;
      }
      used_ += sizeof(Entry) + kept;
    }
  }

  void forget(PortId port) {
    if (port < removed_.size()) removed_[port].store(true, std::memory_order_relaxed);
  }

  std::uint64_t missed() const { return missed_.load(std::memory_order_relaxed); }

 private:
  bool wants(const Sighting& sighting) const {
    if (interfaces_.only && sighting.port != *interfaces_.only) return false;
    if (sighting.point != Point::dropped) return sighting.point == Point::received ? request_.received : request_.sent;
    return request_.dropped && request_.reason.value_or(sighting.reason) == sighting.reason;
  }

  CaptureRequest request_;
  std::shared_ptr<const Filter> filter_;
  Interfaces interfaces_;
  std::vector<std::atomic<bool>> removed_;
  std::unique_ptr<std::uint8_t[]> joined_ = std::make_unique_for_overwrite<std::uint8_t[]>(max_snap_length);
  boost::lockfree::spsc_queue<std::uint8_t> ring_;
  std::atomic<std::uint64_t> missed_ = 0;
  // Only the reading thread uses these.
  std::vector<std::uint8_t> taken_;
  std::size_t used_ = 0;
};

LiveCapture::LiveCapture(CaptureRequest request, std::size_t shards, Calendar calendar)
    : request_{std::move(request)},
      filter_{std::make_shared<Filter>(request_.filter)},
      ring_size_{std::max(all_rings_size / shards, min_ring_size)},
      calendar_{calendar} {
  pcapng::write_section(preamble_);
}

LiveCapture::~LiveCapture() = default;

Taps LiveCapture::add_switch(const Layout& layout, std::optional<PortId> port, const std::string& prefix) {
  const RingTap::Interfaces own{interfaces_, static_cast<std::uint32_t>(layout.ports.size()), port};
  const auto add_interface = [&](const std::string& name) {
    pcapng::write_interface(preamble_, prefix + (name.empty() ? "other" : name), request_.snap_length);
    ++interfaces_;
  };
  for (std::size_t id = 0; id < layout.ports.size(); ++id) {
    if (!port || id == *port) add_interface(layout.ports[id].name);
  }
  if (!port) add_interface({});
  Taps taps;
  for (std::size_t shard = 0; shard < layout.qos.shards; ++shard)
    taps.push_back(taps_.emplace_back(std::make_shared<RingTap>(*this, own)));
  return taps;
}

void LiveCapture::forget_port(PortId port) {
  for (const auto& tap : taps_) tap->forget(port);
}

std::optional<std::string> LiveCapture::read() {
  if (over_) return {};
  over_ = finishing_;
  std::vector<pcapng::Frame> frames;
  for (const auto& tap : taps_) tap->take(frames, calendar_);
  std::ranges::stable_sort(frames, {}, &pcapng::Frame::since_1970);
  std::string out = std::exchange(preamble_, {});
  for (auto frame = frames.begin(); frame != frames.end() && frames_ != request_.count; ++frame, ++frames_)
    pcapng::write_frame(out, *frame);
  over_ = over_ || frames_ == request_.count;
  if (!over_) return out;
  std::uint64_t missed = 0;
  for (const auto& tap : taps_) missed += tap->missed();
  pcapng::write_statistics(out, calendar_now(), missed);
  return out;
}

}  // namespace weft
