#include "qos/flow_control/flow_control.hpp"

#include <tuple>

namespace weft {
namespace {

/// The priority that the parser will give a frame, which may still have its tag.
Priority priority_of(ByteSpan head, const PortProfile& port) {
  const bool tagged = payload_of(head).offset > ethernet_size && head.size() >= ethernet_size + sizeof(VlanTag);
  const unsigned pcp = tagged ? header<VlanTag>(head.data() + ethernet_size).control >> VlanTag::pcp_shift : 0;
  return port.classify(IpView::in_frame(head), static_cast<Priority>(pcp));
}

}  // namespace

FlowControl::FlowControl(const PortProfile& port, PortCounters& counters)
    : port_{port}, counters_{counters}, pause_sender_{port}, gate_{port, counters} {
  start_credits();
}

void FlowControl::start_credits() {
  starved_ = port_.credited;
  credits_ = starved_.empty() ? nullptr : std::make_unique<CreditLink>(port_);
}

void FlowControl::reconfigure(const PortProfile& before, Time now) {
  const auto credit_terms = [](const PortProfile& port) {
    return std::tie(port.credited, port.credits, port.mtu, port.mac);
  };
  if (credit_terms(port_) != credit_terms(before)) start_credits();
  pause_sender_.configure(port_);
  gate_.reconfigure(now);
}

void FlowControl::reset(Time now) {
  gate_.reset(now);
  pause_sender_.reset();
  if (credits_) credits_->reset(now);
  starved_ = port_.credited;
}

void FlowControl::spend_credit(Priority priority, std::size_t frame_size, Time now) {
  credits_->on_sent(priority, frame_size, now);
  starved_ = credits_->starved();
}

void FlowControl::on_received(ByteSpan head, std::size_t frame_size) {
  if (credits_ && credit_frame_in(head) == nullptr) credits_->on_received(priority_of(head, port_), frame_size);
}

void FlowControl::on_control_frame(ByteView frame, Time now) {
  const CreditFrame* credit = credit_frame_in(frame);
  if (credit == nullptr) return gate_.on_pause_frame(header<PfcFrame>(frame.data()), now);
  if (!credits_) return;
  credits_->on_frame(*credit, now);
  starved_ = credits_->starved();
}

void FlowControl::describe(Priority priority, Time now, PriorityState& state, PriorityCounters& counters) const {
  state.paused = gate_.paused().has(priority);
  state.stormed = gate_.stormed().has(priority);
  state.starved = starved_.has(priority);
  if (credits_) counters.starved = credits_->time_starved(priority, now);
  counters.paused += gate_.running_pause(priority, now);
}

}  // namespace weft
