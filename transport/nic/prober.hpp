#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "transport/nic/interface.hpp"

namespace weft::nic {

/// The telemetry that one queue pair has to send: its own probe, and the echo of its peer's. A newer one of either
/// takes the place of one that has not left.
class Prober {
 public:
  bool has_packet() const { return probe_ || echo_; }

  void probe(const Probe& probe) { probe_ = probe; }

  void echo(const roce::Received& probe) {
    if (probe.payload == nullptr || probe.payload_size > records_.size()) return;
    std::copy_n(probe.payload, probe.payload_size, records_.data());
    echo_ = probe.headers.psn;
    echo_size_ = probe.payload_size;
  }

  /// `headers` has the partition and the destination.
  void send(FrameSink& sink, const roce::Path& path, roce::Headers headers) {
    const bool is_echo = echo_.has_value();
    headers.opcode = is_echo ? roce::Opcode::probe_echo : roce::Opcode::probe;
    headers.psn = is_echo ? *echo_ : probe_->number;
    const std::size_t payload_size = is_echo ? echo_size_ : telemetry::payload_size(probe_->hops);
    if (is_echo) {
      echo_.reset();
    } else {
      probe_.reset();
    }

    const std::size_t size = roce::frame_size(path.source.family(), headers.opcode, payload_size);
    const ByteSpan room = sink.claim(size);
    std::ranges::fill(room.first(std::min(size, room.size())), 0);
    roce::write_headers(room.data(), path, headers, payload_size);
    if (room.size() < size) return;
    if (is_echo)
      std::copy_n(records_.data(), payload_size, &room[payload_offset(path.source.family(), headers.opcode)]);
    roce::seal(room.first(size));
  }

 private:
  std::optional<Probe> probe_;
  std::optional<roce::Psn> echo_;
  std::size_t echo_size_ = 0;
  std::array<std::uint8_t, telemetry::payload_size(telemetry::max_hops)> records_{};
};

}  // namespace weft::nic
