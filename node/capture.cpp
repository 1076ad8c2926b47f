#include "node/capture.hpp"

#include <pcap/pcap.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "net/text.hpp"

namespace weft {
namespace {

/// The most that an mbuf's 16-bit length holds beside its headroom. Anything over a port's MTU is a drop anyway.
constexpr std::size_t longest_record = 65'000;
constexpr std::int64_t latest_second = 0xffff'ffff;  // that a pcap file can record

}  // namespace

CaptureReader::CaptureReader(std::filesystem::path file) : file_{std::move(file)}, handle_{nullptr, pcap_close} {
  FILE* stream = std::fopen(file_.c_str(), "rbe");
  if (stream == nullptr) fail("cannot open it: " + std::generic_category().message(errno) + "; check the path");
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  handle_.reset(pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error.data()));
  if (!handle_) {
    static_cast<void>(std::fclose(stream));
    fail("not a capture that can be read (" + std::string{error.data()} +
         "); give an uncompressed pcap or pcapng file");
  }
  if (const int link = pcap_datalink(handle_.get()); link != DLT_EN10MB) {
    fail("it holds " + std::string{pcap_datalink_val_to_description_or_dlt(link)} +
         " frames, not Ethernet; capture on one Ethernet interface, not on 'any'");
  }
}

std::optional<TimedFrame> CaptureReader::next() {
  std::optional<CapturedFrame> frame = next_as_captured();
  if (!frame) return std::nullopt;
  if (frame->bytes.size() < frame->length) {
    fail("frame " + std::to_string(frames_read_) + ": truncated to " + std::to_string(frame->bytes.size()) +
         " of its " + std::to_string(frame->length) + " bytes; capture it again with no snap length (tcpdump -s 0)");
  }
  frame->bytes.resize(std::min(frame->length, longest_record));
  return TimedFrame{frame->time, std::move(frame->bytes)};
}

std::optional<CapturedFrame> CaptureReader::next_as_captured() {
  pcap_pkthdr* record = nullptr;
  const std::uint8_t* bytes = nullptr;
  const int status = pcap_next_ex(handle_.get(), &record, &bytes);
  if (status == PCAP_ERROR_BREAK) return std::nullopt;
  const std::string frame = "frame " + std::to_string(++frames_read_) + ": ";
  if (status != 1) {
    fail(frame + pcap_geterr(handle_.get()) +
         "; the file is cut short or damaged: capture it again, or keep the whole " +
         "frames with: editcap FILE FIXED");
  }
  // libpcap reads the file's unsigned seconds as signed, so times after 2038 come out negative.
  const std::int64_t second = record->ts.tv_sec < 0 ? record->ts.tv_sec + latest_second + 1 : record->ts.tv_sec;
  if (second < 0 || second > latest_second || record->ts.tv_usec < 0 || record->ts.tv_usec >= std::nano::den) {
    fail(frame + "its time is not between 1970 and 2106; shift it with: editcap -t SECONDS FILE FIXED");
  }
  const Time time{std::chrono::seconds{second} + Duration{record->ts.tv_usec}};
  return CapturedFrame{time, {bytes, bytes + record->caplen}, std::max(record->len, record->caplen)};
}

void CaptureReader::fail(const std::string& cause) const { throw InputError{file_.string() + ": " + cause}; }

CaptureWriter::CaptureWriter(const std::filesystem::path& file) : file_{file}, dumper_{nullptr, pcap_dump_close} {
  constexpr int snap_length = 262'144;
  const std::unique_ptr<pcap, void (*)(pcap*)> format{
      pcap_open_dead_with_tstamp_precision(DLT_EN10MB, snap_length, PCAP_TSTAMP_PRECISION_NANO), pcap_close};
  dumper_.reset(pcap_dump_open(format.get(), file_.path().c_str()));
  if (!dumper_) file_.fail();
}

void CaptureWriter::write(Time time, ByteView frame) {
  const std::int64_t nanoseconds = time.time_since_epoch().count();
  const auto size = static_cast<bpf_u_int32>(frame.size());
  const pcap_pkthdr record{{nanoseconds / std::nano::den, nanoseconds % std::nano::den}, size, size};
  pcap_dump(reinterpret_cast<std::uint8_t*>(dumper_.get()), &record, frame.data());
  if (std::ferror(pcap_dump_file(dumper_.get())) != 0) file_.fail();
}

void CaptureWriter::flush() {
  if (pcap_dump_flush(dumper_.get()) != 0) file_.fail();
}

void CaptureWriter::finish() {
  flush();
  dumper_.reset();
  file_.publish();
}

}  // namespace weft
