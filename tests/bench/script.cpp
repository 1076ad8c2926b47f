#include "script.hpp"

#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <stdexcept>

namespace vhost_load {

FrameList::FrameList(const std::filesystem::path& capture, std::size_t max_frame_size) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> file{pcap_open_offline(capture.c_str(), error.data()),
                                                            pcap_close};
  if (!file) throw std::runtime_error{error.data()};
  pcap_pkthdr record{};
  while (const std::uint8_t* bytes = pcap_next(file.get(), &record)) {
    if (sizes.empty()) header_size = record.caplen;
    if (record.caplen != header_size || header_size < sizeof(UdpHeaders) || record.len < filler_offset() ||
        record.len > max_frame_size) {
      throw std::runtime_error{capture.string() + " must hold headers of one length, of frames that --size allows"};
    }
    headers.insert(headers.end(), bytes, bytes + header_size);
    sizes.push_back(record.len);
  }
  if (sizes.empty()) throw std::runtime_error{capture.string() + " holds no frame"};
}

Script::Script(const std::string& from, const std::string& to, const Options& options)
    : sent_{options.socket_dir / (from + "-sent.pcap"), options.frame_size + sizeof(TunnelHeaders)},
      expected_{options.socket_dir / (to + "-expected.pcap"), options.frame_size + sizeof(TunnelHeaders)},
      filler_{make_filler(std::ranges::max(sent_.sizes) - sent_.filler_offset())},
      received_sizes_(std::ranges::max(expected_.sizes) + 1) {
  const auto same_payload = [&](std::size_t sent, std::size_t expected) {
    return sent - sent_.header_size == expected - expected_.header_size;
  };
  if (!std::ranges::equal(sent_.sizes, expected_.sizes, same_payload))
    throw std::runtime_error{"the frames that are expected on " + to + " are not those sent on " + from};
  for (const std::size_t size : expected_.sizes) received_sizes_[size] = true;
}

double Script::mean_size() const {
  return std::accumulate(expected_.sizes.begin(), expected_.sizes.end(), 0.0) / flows();
}

Verdict Script::check(const std::uint8_t* frame, std::size_t size) {
  const auto flow = static_cast<std::uint32_t>(sequence_of(frame) % flows());
  if (size != expected_.sizes[flow]) return Verdict::malformed;
  const std::uint8_t* want = expected_.headers_of(flow);
  std::size_t checked = 0;
  if (is_tunnel(*reinterpret_cast<const UdpHeaders*>(want))) {
    const auto& got = *reinterpret_cast<const TunnelHeaders*>(frame);
    TunnelHeaders tunnel = *reinterpret_cast<const TunnelHeaders*>(want);
    const std::uint8_t next_hop = got.outer.ethernet.dst_addr.addr_bytes[5];
    tunnel.outer.ethernet.dst_addr.addr_bytes[5] = next_hop;
    if (!same_tunnel(got, tunnel)) return Verdict::malformed;
    next_hops_seen_.set(next_hop);
    checked = sizeof tunnel;
  }
  const bool intact = std::equal(frame + checked, frame + expected_.header_size, want + checked) &&
                      std::equal(frame + expected_.filler_offset(), frame + size, filler_.begin());
  return intact ? Verdict::intact : Verdict::malformed;
}

}  // namespace vhost_load
