#pragma once

#include <atomic>

#include "mgmt/api/request.hpp"
#include "mgmt/show/switch_report.hpp"

namespace weft {

/// Which frames a user wants to see.
struct CaptureRequest {
  /// Reads the API's JSON. Throws InputError.
  static CaptureRequest parse(const std::string& body);

  std::string port;  // empty for all ports
  bool received = true;
  bool sent = true;
  bool dropped = false;
  std::optional<Drop> reason{};
  std::string filter{};
  std::uint32_t snap_length = 0;
  std::optional<std::uint64_t> count{};
};

/// A capture under way. Each shard copies the frames that match into a ring of its own, and counts those that do not
/// fit. The API's thread makes pcapng of them, so no reader can hold up a shard or the control side.
class LiveCapture final : public api::Stream {
 public:
  /// The capture will have `shards` taps in all. Throws InputError for a filter that is wrong.
  LiveCapture(CaptureRequest request, std::size_t shards, Calendar calendar);
  ~LiveCapture() override;

  /// Returns a tap for each of a switch's shards. `port` is the one that the request names, if any. Call it before the
  /// first read().
  Taps add_switch(const Layout& layout, std::optional<PortId> port, const std::string& prefix);
  /// Forgets a removed port, in a capture of one switch. A later port may take its number, and must not go by its name.
  void forget_port(PortId port);

  std::optional<std::string> read() override;
  /// Any thread may call finish().
  void finish() override { finishing_ = true; }

 private:
  class Filter;
  class RingTap;

  CaptureRequest request_;
  std::shared_ptr<const Filter> filter_;
  std::size_t ring_size_;
  Calendar calendar_;
  std::vector<std::shared_ptr<RingTap>> taps_;
  std::string preamble_;
  std::uint32_t interfaces_ = 0;
  std::uint64_t frames_ = 0;
  std::atomic<bool> finishing_ = false;
  bool over_ = false;
};

}  // namespace weft
