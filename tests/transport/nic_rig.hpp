// Two NICs with real memory, on a cable that a test can meddle with.
#pragma once

#include <functional>
#include <iosfwd>
#include <map>
#include <vector>

#include "tests/support/frames.hpp"
#include "transport/nic/nic.hpp"

namespace weft::roce {
void PrintTo(Status status, std::ostream* out);
void PrintTo(Opcode opcode, std::ostream* out);
}  // namespace weft::roce

namespace weft {
void PrintTo(roce::Psn psn, std::ostream* out);
}

namespace weft::nic {
void PrintTo(RxStatus status, std::ostream* out);
}

namespace weft::test {

/// Addresses are offsets into `bytes`.
class Ram final : public roce::Memory {
 public:
  static constexpr std::uint32_t open_key = 7;
  static constexpr std::uint32_t read_only_key = 8;
  static constexpr std::uint32_t wrong_key = 9;

  bool allows(const roce::Extent& extent, roce::Access access) const override;
  bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) override;
  bool write(std::uint32_t key, std::uint64_t address, ByteView from) override;

  void fill(std::uint64_t address, const Octets& content);
  Octets at(const std::vector<roce::Extent>& extents) const;
  std::uint64_t word(std::uint64_t address) const { return load<std::uint64_t>(&bytes[address]); }

  Octets bytes = Octets(1 << 18);
  std::size_t bytes_moved = 0;
  bool gone = false;
};

inline roce::Extent extent(std::uint64_t address, std::uint32_t length, std::uint32_t key = Ram::open_key) {
  return {address, length, key};
}

/// Moves `length` bytes between the start of local memory and `remote_address`.
roce::SendRequest request(roce::Operation operation, std::uint32_t length, std::uint64_t remote_address = 0);

struct RoceFrame {
  Time time;
  Octets head;
  std::size_t size = 0;
  roce::Headers headers{};
  std::uint32_t payload_size = 0;
  TrafficClass traffic_class{};

  /// A whole frame.
  static RoceFrame of(const Octets& bytes);
  static RoceFrame make(const roce::Path& path, const roce::Headers& headers, std::size_t payload_size = 0);
  void mark();
};

/// A NIC, and a record of all that it does.
class RoceHost final : public nic::Observer, private nic::FrameSink {
 public:
  explicit RoceHost(const nic::NicProfile& profile, roce::Memory* other_memory = nullptr)
      : nic{profile, other_memory != nullptr ? *other_memory : ram, *this} {}

  /// Whether a frame was added to `sent`.
  bool transmit(Time now);
  /// What can be sent with no time passing.
  std::vector<RoceFrame> drain(Time now = {});
  nic::RxStatus receive(const RoceFrame& frame, Time now = {}) { return nic.receive(frame.head, frame.size, now); }

  std::vector<roce::Status> statuses() const;
  std::vector<roce::Opcode> opcodes() const;
  std::vector<std::uint32_t> psns() const;

  Ram ram;
  nic::Nic nic;
  std::size_t room = max_frame_size;
  std::vector<RoceFrame> sent;
  std::vector<roce::Completion> completions;
  std::vector<roce::Status> errors;
  Time last_completion;
  std::function<void(nic::QpNumber)> when_complete;
  std::function<void(nic::QpNumber)> when_drained;

 private:
  ByteSpan claim(std::size_t size) override;
  void on_completion(nic::QpNumber qp, const roce::Completion& completion, Time now) override;
  void on_drained(nic::QpNumber qp, Time now) override;
  void on_error(nic::QpNumber qp, roce::Status cause, Time now) override;
};

/// From the client to the server, with DSCP 26 and ECT(0).
roce::Path client_path(Family family = Family::ipv4);
roce::Path reversed(roce::Path path);

class NicPair {
 public:
  static constexpr Rate speed = gbps(100);
  static constexpr Duration cable_delay{1000};

  /// Gives the extra delay of each copy of a frame that is to arrive.
  using Meddler = std::function<std::vector<Duration>(RoceFrame&)>;
  /// Loses the frames at these places in the order of sending, counting from 0.
  static Meddler losing(std::vector<std::size_t> places);
  static std::vector<Duration> lose_all(RoceFrame& /*frame*/) { return {}; }

  explicit NicPair(const CongestionScheme* scheme = nullptr);

  /// Makes a queue pair of the same number at each end. The path and the remote number are filled in.
  nic::QpNumber connect(nic::Connection connection = {});
  void post(nic::QpNumber qp, roce::SendRequest work) { client.nic.post_send(qp, std::move(work), now); }
  void post_buffer(nic::QpNumber qp, std::vector<roce::Extent> local, std::uint64_t id = 0) {
    server.nic.post_receive(qp, {id, std::move(local)}, now);
  }
  /// Until nothing is left to do.
  void run() { run_until(never); }
  void run_for(Duration span);

  nic::Reliability settings{.mtu = 1024};
  Family family = Family::ipv4;
  RoceHost client;
  RoceHost server;
  Meddler to_server;
  Meddler to_client;
  Time now;

 private:
  void run_until(Time end);
  void serve(RoceHost& from, RoceHost& to, const Meddler& meddler, Time& link_free);

  std::multimap<Time, std::pair<RoceHost*, RoceFrame>> on_cable_;
  Time client_link_free_;
  Time server_link_free_;
};

}  // namespace weft::test
