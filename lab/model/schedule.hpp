#pragma once

#include <cstdint>
#include <vector>

#include "lab/model/topology.hpp"

// Messages that wait for one another: those of collectives, and htsim's triggers.
namespace weft::lab {

using FlowId = std::uint32_t;
using TransferId = std::uint32_t;
using GateId = std::uint32_t;
using RoundId = std::uint32_t;
inline constexpr std::uint32_t no_id = 0xffff'ffff;

/// One message on a flow's connection.
struct Transfer {
  FlowId flow = 0;
  Bytes size;
  GateId sent = no_id;      // the gate that the last acknowledgement fires at the sender
  GateId received = no_id;  // the gate that the last byte fires at the receiver
  RoundId round = no_id;    // the round whose vector it carries a part of; no_id for a test pattern
  bool combines = false;    // the receiver reduces the data into its own, rather than replacing that
  Bytes offset{};           // where the data lies in the vector
};

/// A dependency in a schedule. A gate opens `delay` after it has been fired `needs` times, or after time 0 if it needs
/// nothing. It then posts its transfers and fires other gates of its host.
struct Gate {
  NodeId host = 0;
  std::uint32_t needs = 0;
  Duration delay{};
  RoundId ends = no_id;        // the round whose result the host has once the gate opens
  bool one_at_a_time = false;  // each firing posts the next transfer, and the gate never opens
  std::vector<TransferId> transfers{};
  std::vector<GateId> then{};
};

struct Schedule {
  std::vector<Transfer> transfers;
  std::vector<Gate> gates;
  /// Whether one host waits for what happens at another, with no frame to tell it.
  bool crosses_hosts = false;

  GateId add_gate(NodeId host, Duration delay = {}) {
    gates.push_back({.host = host, .delay = delay});
    return static_cast<GateId>(gates.size() - 1);
  }

  /// Adds a gate that waits for `first`.
  GateId add_gate_after(GateId first, Duration delay = {}) {
    const GateId then = add_gate(gates[first].host, delay);
    chain(first, then);
    return then;
  }

  void chain(GateId first, GateId then) {
    gates[first].then.push_back(then);
    ++gates[then].needs;
  }

  /// Adds a transfer that gate `when` posts. The gates that the transfer fires then need one more firing.
  void add_transfer(GateId when, const Transfer& transfer) {
    gates[when].transfers.push_back(static_cast<TransferId>(transfers.size()));
    transfers.push_back(transfer);
    for (const GateId fired : {transfer.sent, transfer.received}) {
      if (fired != no_id) ++gates[fired].needs;
    }
  }
};

/// This bit marks the memory key of a transfer's messages. A plain flow's key is the flow's id.
inline constexpr std::uint32_t transfer_key_bit = 1U << 31;
constexpr std::uint32_t key_of(TransferId transfer) { return transfer | transfer_key_bit; }
constexpr TransferId transfer_of(std::uint32_t key) {
  return (key & transfer_key_bit) != 0 ? key & ~transfer_key_bit : no_id;
}

}  // namespace weft::lab
