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
  std::uint64_t cnps_sent = 0;      // CNPs that either end sent
  std::uint64_t cnps_received = 0;  // CNPs that the sender received
};

/// Carries a lab's flows over one transport.
class FlowTransport {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// A message has been acknowledged. `key` is that of the message's extent.
    virtual void on_message_done(FlowId flow, std::uint32_t key, Time now) = 0;
    /// A message has reached its receiver. This is called only for the messages of transfers.
    virtual void on_message_arrived(std::uint32_t key, Time now) = 0;
    /// All that was posted on the flow has been sent once.
    virtual void on_drained(FlowId flow, Time now) = 0;
    virtual void on_failure(FlowId flow, const std::string& error, Time now) = 0;
  };

  virtual ~FlowTransport() = default;

  /// The transport owns an endpoint for each NIC.
  virtual Endpoint& endpoint_of(NicId nic) = 0;

  /// Makes the flow's connection, and returns the headers of its data frames.
  virtual FlowHeaders open(FlowId flow, Time now) = 0;
  /// Posts a message. The extent's address is its offset in the flow or the transfer that its key names.
  virtual void post(FlowId flow, const roce::Extent& message, Time now) = 0;
  virtual void close(FlowId flow, Time now) = 0;

  // counters() and allowed_rate() are only for a flow that has been opened.
  virtual FlowCounters counters(FlowId flow) const = 0;
  /// The rate that the flow's congestion control and its own limit allow.
  virtual Rate allowed_rate(FlowId flow, Time now) = 0;
};

// The arguments of these three functions must outlive the transports that they make.
std::unique_ptr<FlowTransport> make_roce_transport(const Lab& lab, roce::Memory& memory,
                                                   FlowTransport::Listener& listener);
std::unique_ptr<FlowTransport> make_uet_transport(const Lab& lab, roce::Memory& memory,
                                                  FlowTransport::Listener& listener);
/// Makes a transport that carries the flows which go up a reduction tree, and leaves the rest to `inner`.
std::unique_ptr<FlowTransport> add_reduction(std::unique_ptr<FlowTransport> inner, const Lab& lab, roce::Memory& memory,
                                             FlowTransport::Listener& listener);

}  // namespace weft::lab
