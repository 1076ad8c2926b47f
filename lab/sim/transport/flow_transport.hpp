#pragma once

#include <memory>
#include <string>

#include "lab/model/lab.hpp"
#include "lab/sim/records.hpp"

namespace weft::lab {

class Endpoint;

struct FlowCounters {
  Bytes delivered;  // payload that the requester knows to have arrived
  Bytes arrived;
  std::uint64_t retransmits = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t cnps_sent = 0;      // by either end
  std::uint64_t cnps_received = 0;  // by the sender
};

/// Carries a lab's flows over one transport.
class FlowTransport {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// `key` is that of its extent.
    virtual void on_message_done(FlowId flow, std::uint32_t key, Time now) = 0;
    /// At the receiver, and only for a message of a transfer.
    virtual void on_message_arrived(std::uint32_t key, Time now) = 0;
    /// All that was posted has been sent once.
    virtual void on_drained(FlowId flow, Time now) = 0;
    virtual void on_failure(FlowId flow, const std::string& error, Time now) = 0;
  };

  virtual ~FlowTransport() = default;

  /// The carrier owns an endpoint for each NIC.
  virtual Endpoint& endpoint_of(NicId nic) = 0;

  /// Returns the way that the flow's data takes.
  virtual FlowHeaders open(FlowId flow, Time now) = 0;
  /// The extent's address is its offset in the flow or the transfer that its key names.
  virtual void post(FlowId flow, const roce::Extent& message, Time now) = 0;
  virtual void close(FlowId flow, Time now) = 0;

  // For a flow that has been opened.
  virtual FlowCounters counters(FlowId flow) const = 0;
  /// What its congestion control and its limit allow.
  virtual Rate allowed_rate(FlowId flow, Time now) = 0;
};

// The arguments must outlive what these make.
std::unique_ptr<FlowTransport> make_roce_transport(const Lab& lab, roce::Memory& memory, FlowTransport::Listener& listener);
std::unique_ptr<FlowTransport> make_uet_transport(const Lab& lab, roce::Memory& memory, FlowTransport::Listener& listener);
/// Carries the flows that go up a tree itself, and leaves the rest to `inner`.
std::unique_ptr<FlowTransport> add_reduction(std::unique_ptr<FlowTransport> inner, const Lab& lab, roce::Memory& memory,
                                       FlowTransport::Listener& listener);

}  // namespace weft::lab
