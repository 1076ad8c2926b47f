// Two UET endpoints with real memory, on a cable that a test can meddle with.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "tests/transport/nic_rig.hpp"
#include "transport/uet/endpoint.hpp"

namespace weft::uet {
void PrintTo(ReturnCode code, std::ostream* out);
void PrintTo(RxStatus status, std::ostream* out);
}  // namespace weft::uet

namespace weft::test {

/// A scheme of congestion_schemes() with its defaults, which lasts as long as the program.
const CongestionScheme* uet_scheme(const std::string& name);

/// 100 Gb/s, 1 us each way, NSCC, and packets of 256 bytes.
uet::EndpointProfile uet_profile();

struct UetFrame {
  Octets bytes;
  std::vector<Duration> delays{Duration{}};  // of each copy that arrives, beyond the cable's
  Time time{};

  uet::Received read() const;
  uet::Pds pds() const { return read().pds; }
  void lose() { delays.clear(); }
  void mark();
  /// As a switch would, if it is trimmable.
  void trim(unsigned dscp = uet::dscp::trimmed);
  /// Changes the headers, and seals them again.
  void rewrite(const std::function<void(uet::Pds&, uet::Ses&)>& change);
};

class UetHost final : public uet::Observer, private nic::FrameSink {
 public:
  explicit UetHost(const uet::EndpointProfile& profile) { restart(profile); }

  void restart(const uet::EndpointProfile& profile) { endpoint = std::make_unique<uet::Endpoint>(profile, ram, *this); }
  std::optional<UetFrame> transmit(Time now);
  std::vector<uet::ReturnCode> codes() const;

  Ram ram;
  std::unique_ptr<uet::Endpoint> endpoint;
  std::vector<uet::Completion> completions;
  std::vector<uet::Arrival> arrivals;
  std::vector<UetFrame> sent;  // as it sent them
  std::map<uet::RxStatus, int> rx_statuses;
  std::uint32_t buffer_size = 1 << 16;  // at the address that a send names; zero is none
  Time link_free_at{};

 private:
  std::optional<uet::Extent> buffer_for(const uet::Ses& request) override;
  void on_completion(uet::PdcId /*id*/, const uet::Completion& done, Time /*now*/) override {
    completions.push_back(done);
  }
  void on_arrival(const uet::Arrival& arrival, Time /*now*/) override { arrivals.push_back(arrival); }
  ByteSpan claim(std::size_t size) override { return made_ = Octets(size); }

  Octets made_;
};

class UetRig {
 public:
  explicit UetRig(const uet::EndpointProfile& profile = uet_profile(), Family family = Family::ipv4);

  uet::PdcId open(uet::Mode mode = uet::Mode::rud) { return alice.endpoint->open({to_bob, mode}); }
  /// Between the same address in both memories.
  void post(uet::PdcId id, uet::Opcode opcode, std::uint32_t length, std::uint64_t address = 0,
            std::uint32_t key = Ram::open_key);
  /// Until nothing is left to do within the span.
  void run(Duration span = std::chrono::milliseconds{50});
  uet::RxStatus give_bob(const UetFrame& frame) { return bob.endpoint->receive(frame.bytes, frame.bytes.size(), now); }

  /// Puts a packet with no payload on the cable, as if Bob had sent it.
  void send_to_alice(const uet::Outgoing& packet);

  UetHost alice;
  UetHost bob;
  uet::Envelope to_bob;
  std::function<void(UetFrame&)> toward_bob = [](UetFrame& /*frame*/) {};
  std::function<void(UetFrame&)> toward_alice = [](UetFrame& /*frame*/) {};
  Time now{};

 private:
  void serve(UetHost& from, UetHost& to, const std::function<void(UetFrame&)>& meddle);

  std::multimap<Time, std::pair<UetHost*, Octets>> on_cable_;
};

/// Bytes that differ at every address.
void fill_at_random(Ram& ram, std::uint64_t seed);

}  // namespace weft::test
