#include "lab/model/fault_text.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include "base/unit_text.hpp"

namespace weft::lab {
namespace {

/// Gives the value that follows an effect's key, or nothing if the key says it all.
struct ValueWriter {
  std::string operator()(const LinkDown& /*effect*/) const { return {}; }
  std::string operator()(const LinkSpeed& effect) const { return to_text(effect.speed); }
  std::string operator()(const LinkLoss& effect) const { return to_text(effect.chance); }
  std::string operator()(const LinkDuplication& effect) const { return to_text(effect.chance); }
  std::string operator()(const LinkDelay& effect) const { return weft::to_text(effect.added); }
  std::string operator()(const LinkReordering& effect) const {
    return fmt::format("{{probability: {}, delay: {}}}", to_text(effect.chance), weft::to_text(effect.held));
  }
  std::string operator()(const ChosenDrop& effect) const {
    return fmt::format("{{match: {}, nth: [{}]}}", drop_match_names.at(static_cast<std::size_t>(effect.match)),
                       fmt::join(effect.places, ", "));
  }
  std::string operator()(const SlowReceiver& effect) const { return to_text(effect.rate); }
  std::string operator()(const PauseStorm& effect) const {
    std::vector<unsigned> priorities;
    for (const Priority priority : effect.priorities) priorities.push_back(priority);
    return priorities.empty() ? "" : fmt::format("[{}]", fmt::join(priorities, ", "));
  }
};

}  // namespace

std::string kind_of(const Fault::Effect& effect) {
  constexpr std::array<const char*, std::variant_size_v<Fault::Effect>> kinds{
      "down", "speed", "loss", "duplicate", "delay", "reorder", "drop", "receive_rate", "pause_storm"};
  return kinds.at(effect.index());
}

std::string setting_of(const Fault::Effect& effect) {
  const std::string value = std::visit(ValueWriter{}, effect);
  return kind_of(effect) + (value.empty() ? "" : "=" + value);
}

}  // namespace weft::lab
