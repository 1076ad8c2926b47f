#pragma once

#include <cstdint>
#include <vector>

#include "transport/roce/reliability.hpp"
#include "transport/roce/scatter.hpp"
#include "transport/roce/work.hpp"

// What passes between a queue pair's state machines and the NIC that runs them.
namespace weft::roce {

struct QpCounters {
  std::uint64_t packets_sent = 0;  // requests, read responses and datagrams, with their repeats
  std::uint64_t retransmits = 0;   // the repeats among `packets_sent`
  std::uint64_t bytes_acknowledged =
      0;                             // this side's payload that was acknowledged or read; for UC and UD, that was sent
  std::uint64_t bytes_received = 0;  // payload placed in order, that of read responses too
  std::uint64_t bytes_read = 0;      // the part of the two counts above that read responses brought
  std::uint32_t timeouts = 0;
  std::uint32_t marks_received = 0;
  std::uint32_t cnps_sent = 0;
  std::uint32_t cnps_received = 0;

  bool operator==(const QpCounters&) const = default;
};

/// An event for a queue pair's owner. It waits until the state machines are at rest, so that the owner may call back.
struct Notice {
  enum class Type : std::uint8_t { completion, drained, error, withdrawn };

  Type type;
  QpNumber qp;
  Completion completion{};  // an error has only the status
};

/// What the parts of one queue pair share.
struct Context {
  std::vector<Notice>& notices;  // shared by all the NIC's queue pairs
  Memory& memory;
  const Reliability& settings;
  QpNumber number;
  Status failure = Status::success;  // why the queue pair is in the error state
  QpCounters counters{};

  bool failed() const { return failure != Status::success; }
  void fail(Status cause) {
    if (!failed()) failure = cause;
  }
  void complete(const Completion& completion) { notices.push_back({Notice::Type::completion, number, completion}); }
  void report_drained() { notices.push_back({Notice::Type::drained, number}); }
};

/// A packet that a state machine would send next. The NIC adds the partition and the path.
struct Outgoing {
  Headers headers;
  std::uint32_t payload_size = 0;
  Extents source{};  // the payload starts `offset` bytes into these extents
  std::uint32_t offset = 0;
  bool repeat = false;
};

}  // namespace weft::roce
