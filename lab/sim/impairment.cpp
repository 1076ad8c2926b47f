#include "lab/sim/impairment.hpp"

#include <algorithm>

#include "lab/sim/frame_class.hpp"

namespace weft::lab {
namespace {

bool matches(ChosenDrop::Match match, const Packet& packet) {
  using enum ChosenDrop::Match;
  if (is_flow_control(packet)) return match == (pause_in(packet) != nullptr ? pause : credit);
  const FrameClass found = class_of(packet);
  switch (match) {
    case any: return true;
    case data: return found == FrameClass::data || found == FrameClass::last_data;
    case last: return found == FrameClass::last_data;
    case ack: return found == FrameClass::ack;
    case nak: return found == FrameClass::nak;
    case read_request: return found == FrameClass::read_request;
    case cnp: return found == FrameClass::cnp;
    case pause:
    case credit: break;
  }
  return false;
}

}  // namespace

void Impairment::apply(const Packet& packet, Damage& damage) {
  const Fault::Effect& effect = fault_->effect;
  if (const auto* delay = std::get_if<LinkDelay>(&effect)) damage.delayed += delay->added;
  if (const auto* drop = std::get_if<ChosenDrop>(&effect); drop != nullptr && matches(drop->match, packet)) {
    damage.lost |= std::ranges::binary_search(drop->places, ++matched_);
  }
  // Random faults spare pause and credit frames, so that a lossy link is not also an overflowing one.
  if (is_flow_control(packet)) return;
  if (const auto* loss = std::get_if<LinkLoss>(&effect)) damage.lost |= random_.chance(loss->chance);
  if (const auto* copy = std::get_if<LinkDuplication>(&effect)) damage.duplicated |= random_.chance(copy->chance);
  if (const auto* reorder = std::get_if<LinkReordering>(&effect);
      reorder != nullptr && random_.chance(reorder->chance)) {
    damage.held += reorder->held;
  }
}

}  // namespace weft::lab
