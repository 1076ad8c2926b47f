#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "net/units.hpp"
#include "net/wire.hpp"
#include "node/draft_file.hpp"

struct pcap;
struct pcap_dumper;

namespace weft {

struct TimedFrame {
  Time time;
  std::vector<std::uint8_t> bytes;
};

/// A frame of which a snap length may have kept only the start.
struct CapturedFrame {
  Time time;
  std::vector<std::uint8_t> bytes;
  std::size_t length = 0;  // on the wire
};

/// Gives frames in the order that they are to be sent.
class FrameSource {
 public:
  virtual ~FrameSource() = default;
  virtual std::optional<TimedFrame> next() = 0;
};

/// Reads Ethernet frames from pcap or pcapng, with micro- or nanosecond times. Its errors are InputErrors that name
/// the file and the frame.
class CaptureReader final : public FrameSource {
 public:
  explicit CaptureReader(std::filesystem::path file);
  /// Refuses a frame that is not whole.
  std::optional<TimedFrame> next() override;
  std::optional<CapturedFrame> next_as_captured();

 private:
  [[noreturn]] void fail(const std::string& cause) const;

  std::filesystem::path file_;
  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  std::uint64_t frames_read_ = 0;
};

/// Writes pcap with nanosecond times, as a DraftFile until finish(). Its errors are std::system_errors.
class CaptureWriter {
 public:
  explicit CaptureWriter(const std::filesystem::path& file);

  const DraftFile& file() const { return file_; }
  void write(Time time, ByteView frame);
  /// Of several files that belong together, flush all before any is finished.
  void flush();
  void finish();

 private:
  DraftFile file_;
  std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> dumper_;
};

}  // namespace weft
