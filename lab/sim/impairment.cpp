#include "lab/sim/impairment.hpp"

#include <algorithm>

#include "lab/sim/frame_class.hpp"

namespace weft::lab {
namespace {

bool matches(ChosenDrop::Match match, const Packet& packet) {
  using enum ChosenDrop::Match;
  if (pause_in(packet) != nullptr) return match == pause;
  const roce::Bth* bth = bth_of(packet);
  if (bth == nullptr) return match == any;
  const roce::Traits& traits = roce::traits_of(bth->opcode);
  const auto is_positive = [&] { return (load<roce::Aeth>(bth + 1).syndrome() & roce::syndrome::type_mask) == 0; };
  switch (match) {
    case any: return true;
    case data: return is_data(packet);
    case last: return is_data(packet) && traits.has(roce::Traits::last);
    case ack: return traits.kind == roce::Kind::acknowledge && is_positive();
    case nak: return traits.kind == roce::Kind::acknowledge && !is_positive();
    case read_request: return traits.kind == roce::Kind::read_request;
    case cnp: return traits.kind == roce::Kind::cnp;
    case pause: break;
  }
  return false;
}

}  // namespace

void Impairment::apply(const Packet& packet, Harm& harm) {
  const Fault::Effect& effect = fault_->effect;
  if (const auto* delay = std::get_if<LinkDelay>(&effect)) harm.delayed += delay->added;
  if (const auto* drop = std::get_if<ChosenDrop>(&effect); drop != nullptr && matches(drop->match, packet)) {
    harm.lost |= std::ranges::binary_search(drop->places, ++matched_);
  }
  // Chance spares pause frames, so that a lossy link is not also an overflowing one.
  if (pause_in(packet) != nullptr) return;
  if (const auto* loss = std::get_if<LinkLoss>(&effect)) harm.lost |= random_.chance(loss->chance);
  if (const auto* copy = std::get_if<LinkDuplication>(&effect)) harm.duplicated |= random_.chance(copy->chance);
  if (const auto* reorder = std::get_if<LinkReordering>(&effect);
      reorder != nullptr && random_.chance(reorder->chance)) {
    harm.held += reorder->held;
  }
}

}  // namespace weft::lab
