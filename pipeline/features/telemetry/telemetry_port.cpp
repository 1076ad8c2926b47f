#include "pipeline/features/telemetry/telemetry_port.hpp"

#include "transport/roce/frame.hpp"
#include "transport/roce/icrc.hpp"
#include "transport/telemetry.hpp"

namespace weft {
namespace {

class TelemetryPort final : public PortFeature {
 public:
  explicit TelemetryPort(std::uint16_t identity) : identity_{identity} {}

  void on_egress(Packet& packet, const EgressState& state, Time now) override {
    const IpView ip = IpView::in_frame(packet.head());
    const roce::Bth* bth = roce::bth_in(ip);
    if (bth == nullptr || bth->opcode != roce::Opcode::probe || !packet.is_one_piece()) return;
    const roce::Received probe = roce::parse(ip);
    // A new ICRC must not hide that the old one was wrong.
    if (probe.status != roce::ParseStatus::valid || !roce::icrc_is_valid(ip)) return;
    Bytes sent;
    for (const PriorityCounters& queue : state.counters.priorities) {
      sent +=
          Bytes{static_cast<std::int64_t>(queue.tx_bytes)} + static_cast<std::int64_t>(queue.tx_frames) * wire_size(0);
    }
    telemetry::append(ip.payload().subspan(sizeof(UdpHeader) + sizeof(roce::Bth), probe.payload_size),
                      telemetry::Hop::make(identity_, state.queue_depth, state.speed, now, sent));
    roce::seal(packet.head());
  }

 private:
  std::uint16_t identity_;
};

}  // namespace

std::unique_ptr<PortFeature> make_telemetry_port(const FeatureContext& context) {
  const PortProfile& port = context.layout.qos.ports[context.port];
  if (!port.telemetry) return nullptr;
  return std::make_unique<TelemetryPort>(static_cast<std::uint16_t>(mix(port.mac.bits(), context.port)));
}

}  // namespace weft
