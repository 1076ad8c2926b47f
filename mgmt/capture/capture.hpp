#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "base/units.hpp"
#include "base/wire.hpp"
#include "mgmt/capture/pcapng_reader.hpp"
#include "os/draft_file.hpp"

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
  /// The frame's link type, if that is not Ethernet, as on one of a pcapng's several interfaces.
  std::optional<std::uint16_t> other_link_type{};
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
  /// Refuses a frame that is not whole, and passes over those that are not Ethernet's.
  std::optional<TimedFrame> next() override;
  std::optional<CapturedFrame> next_as_captured();

  const std::filesystem::path& file() const { return file_; }
  std::uint64_t frames_passed_over() const { return frames_passed_over_; }

 private:
  using Record = pcapng::Reader::Record;

  std::optional<Record> next_of_pcap();
  std::optional<Record> next_of_pcapng();
  [[noreturn]] void refuse_link_type(int link_type) const;
  [[noreturn]] void fail_at_frame(const std::string& cause) const;
  [[noreturn]] void fail(const std::string& cause) const;

  std::filesystem::path file_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_;  // null once libpcap owns it
  std::unique_ptr<pcap, void (*)(pcap*)> pcap_;
  std::optional<pcapng::Reader> pcapng_;
  std::uint64_t frame_number_ = 0;  // of the frame that is being read, from 1
  std::uint64_t frames_passed_over_ = 0;
};

/// Writes pcap with nanosecond times, as a DraftFile until finish(). Its errors are std::system_errors.
class CaptureWriter {
 public:
  explicit CaptureWriter(const std::filesystem::path& file, DraftFile::Naming naming = DraftFile::Naming::nameless);

  const DraftFile& file() const { return file_; }
  void write(Time time, ByteView frame);
  void finish();
  /// Finishes files that belong together: none takes its name unless all are whole.
  static void finish_all(const std::vector<CaptureWriter*>& writers);

 private:
  DraftFile file_;
  std::unique_ptr<pcap_dumper, void (*)(pcap_dumper*)> dumper_;
};

}  // namespace weft
