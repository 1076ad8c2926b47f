#include "mgmt/capture/capture.hpp"

#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/text.hpp"

namespace weft {
namespace {

/// The most that an mbuf's 16-bit length holds beside its headroom. Anything over a port's MTU is a drop anyway.
constexpr std::size_t max_record_size = 65'000;
constexpr std::int64_t max_seconds = 0xffff'ffff;  // that a pcap file can record
constexpr const char* damage_advice =
    "; the file is cut short or damaged: capture it again, or keep the whole frames with: editcap FILE FIXED";

}  // namespace

CaptureReader::CaptureReader(std::filesystem::path file)
    : file_{std::move(file)}, stream_{std::fopen(file_.c_str(), "rbe"), std::fclose}, pcap_{nullptr, pcap_close} {
  if (!stream_) fail("cannot open it: " + std::generic_category().message(errno) + "; check the path");
  const auto refuse = [&](const std::string& cause) {
    fail("not a capture that can be read (" + cause + "); give an uncompressed pcap or pcapng file");
  };
  if (std::ungetc(std::fgetc(stream_.get()), stream_.get()) == pcapng::Reader::first_byte) {
    try {
      pcapng_.emplace(stream_.get());
    } catch (const pcapng::FormatError& damage) {
      refuse(damage.what());
    }
    return;
  }
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  pcap_.reset(pcap_fopen_offline_with_tstamp_precision(stream_.get(), PCAP_TSTAMP_PRECISION_NANO, error.data()));
  if (!pcap_) refuse(error.data());
  static_cast<void>(stream_.release());  // NOLINT(bugprone-unused-return-value): libpcap closes it
  if (pcap_datalink(pcap_.get()) != DLT_EN10MB) refuse_link_type(pcap_datalink(pcap_.get()));
}

std::optional<TimedFrame> CaptureReader::next() {
  std::optional<CapturedFrame> frame = next_as_captured();
  for (; frame && frame->other_link_type; frame = next_as_captured()) ++frames_passed_over_;
  if (!frame) return std::nullopt;
  if (frame->bytes.size() < frame->length) {
    fail_at_frame("truncated to " + std::to_string(frame->bytes.size()) + " of its " + std::to_string(frame->length) +
                  " bytes; capture it again with no snap length (tcpdump -s 0)");
  }
  frame->bytes.resize(std::min(frame->length, max_record_size));
  return TimedFrame{frame->time, std::move(frame->bytes)};
}

std::optional<CapturedFrame> CaptureReader::next_as_captured() {
  ++frame_number_;
  const std::optional<Record> record = pcapng_ ? next_of_pcapng() : next_of_pcap();
  if (!record) return std::nullopt;
  const auto& [link_type, seconds, nanoseconds, bytes, length] = *record;
  if (seconds < 0 || seconds > max_seconds || nanoseconds < 0 || nanoseconds >= std::nano::den)
    fail_at_frame("its time is not between 1970 and 2106; shift it with: editcap -t SECONDS FILE FIXED");
  return CapturedFrame{Time{std::chrono::seconds{seconds} + Duration{nanoseconds}},
                       {bytes.begin(), bytes.end()},
                       std::max<std::size_t>(length, bytes.size()),
                       link_type != DLT_EN10MB ? std::optional{link_type} : std::nullopt};
}

std::optional<CaptureReader::Record> CaptureReader::next_of_pcap() {
  pcap_pkthdr* header = nullptr;
  const std::uint8_t* bytes = nullptr;
  const int status = pcap_next_ex(pcap_.get(), &header, &bytes);
  if (status == PCAP_ERROR_BREAK) return std::nullopt;
  if (status != 1) fail_at_frame(std::string{pcap_geterr(pcap_.get())} + damage_advice);
  // libpcap reads the file's unsigned seconds as signed, so times after 2038 come out negative.
  const std::int64_t seconds = header->ts.tv_sec < 0 ? header->ts.tv_sec + max_seconds + 1 : header->ts.tv_sec;
  return Record{DLT_EN10MB, seconds, header->ts.tv_usec, {bytes, header->caplen}, header->len};
}

std::optional<CaptureReader::Record> CaptureReader::next_of_pcapng() try {
  const std::optional<Record> record = pcapng_->next();
  const std::vector<pcapng::Reader::Interface>& interfaces = pcapng_->interfaces();
  if (frame_number_ == 1 && !interfaces.empty() &&
      std::ranges::count(interfaces, DLT_EN10MB, &pcapng::Reader::Interface::link_type) == 0)
    refuse_link_type(interfaces.front().link_type);
  return record;
} catch (const pcapng::FormatError& damage) {
  fail_at_frame(std::string{damage.what()} + damage_advice);
}

void CaptureReader::refuse_link_type(int link_type) const {
  fail("it holds " + std::string{pcap_datalink_val_to_description_or_dlt(link_type)} +
       " frames, not Ethernet; capture on one Ethernet interface, not on 'any'");
}

void CaptureReader::fail_at_frame(const std::string& cause) const {
  fail("frame " + std::to_string(frame_number_) + ": " + cause);
}

void CaptureReader::fail(const std::string& cause) const { throw InputError{file_.string() + ": " + cause}; }

CaptureWriter::CaptureWriter(const std::filesystem::path& file, DraftFile::Naming naming)
    : file_{file, naming}, dumper_{nullptr, pcap_dump_close} {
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

void CaptureWriter::finish() { finish_all({this}); }

void CaptureWriter::finish_all(const std::vector<CaptureWriter*>& writers) {
  std::vector<const DraftFile*> files;
  for (CaptureWriter* writer : writers) {
    if (pcap_dump_flush(writer->dumper_.get()) != 0) writer->file_.fail();
    writer->dumper_.reset();
    files.push_back(&writer->file_);
  }
  DraftFile::publish_all(files);
}

}  // namespace weft
