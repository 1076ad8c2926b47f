// A load whose frames are listed in captures, as are the frames that must come out.

#pragma once

#include <rte_memcpy.h>

#include <bitset>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <vector>

#include "options.hpp"
#include "pattern.hpp"

namespace vhost_load {

/// One frame for each flow, from a capture that holds only their headers, all equally long. After its headers a frame
/// has its number, and then filler.
struct FrameList {
  /// Throws std::runtime_error.
  FrameList(const std::filesystem::path& capture, std::size_t max_frame_size);

  const std::uint8_t* headers_of(std::uint32_t flow) const { return &headers[flow * header_size]; }
  std::size_t filler_offset() const { return header_size + sizeof(std::uint64_t); }

  std::size_t header_size = 0;
  std::vector<std::uint8_t> headers;
  std::vector<std::uint16_t> sizes;
};

/// What is sent in one direction and what must arrive. It stands in for a Pattern, and has the same functions.
class Script {
 public:
  /// Reads `from`-sent.pcap and `to`-expected.pcap, which are beside the sockets. Throws std::runtime_error.
  Script(const std::string& from, const std::string& to, const Options& options);

  std::uint32_t flows() const { return static_cast<std::uint32_t>(sent_.sizes.size()); }
  std::size_t max_sent_size() const { return sent_.filler_offset() + filler_.size(); }
  std::size_t written_size() const { return sent_.filler_offset(); }
  bool is_received_size(std::size_t size) const { return size < received_sizes_.size() && received_sizes_[size]; }
  double mean_size() const;

  void write_filler(std::uint8_t* frame) const { std::ranges::copy(filler_, frame + sent_.filler_offset()); }

  std::size_t write_headers(std::uint8_t* frame, std::uint64_t sequence, std::uint32_t flow) const {
    rte_memcpy(frame, sent_.headers_of(flow), sent_.header_size);
    std::memcpy(frame + sent_.header_size, &sequence, sizeof sequence);
    return sent_.sizes[flow];
  }

  std::uint64_t sequence_of(const std::uint8_t* frame) const {
    std::uint64_t sequence = 0;
    std::memcpy(&sequence, frame + expected_.header_size, sizeof sequence);
    return sequence;
  }

  /// The last octet of a tunnel's destination MAC address is the switch's choice of next hop, so it is only noted.
  Verdict check(const std::uint8_t* frame, std::size_t size);
  const std::bitset<256>& next_hops_seen() const { return next_hops_seen_; }

 private:
  FrameList sent_;
  FrameList expected_;
  std::vector<std::uint8_t> filler_;
  std::vector<bool> received_sizes_;
  std::bitset<256> next_hops_seen_;
};

}  // namespace vhost_load
