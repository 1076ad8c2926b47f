#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "mgmt/trace/trace.hpp"

namespace weft {

/// Builds a Trace from the ends that a frame comes to. Of fragments it follows the first. Of a flood it names where the
/// copies go, and leaves their stages out.
class TraceLog {
 public:
  static constexpr std::string_view gateway = "the gateway";

  /// Whether the stages that run now are those of the frame itself.
  bool is_following() const { return !has_ended_ && !copy_; }

  template <typename... Values>
  void say(std::string_view stage, fmt::format_string<Values...> text, Values&&... values) {
    if (is_following()) add(stage, fmt::format(text, std::forward<Values>(values)...));
  }

  void begin_copy(std::string destination) {
    copy_ = std::move(destination);
    has_ended_ = false;
  }
  void note_fragments() {
    if (copy_) *copy_ += " (in fragments)";
  }

  /// The frame, or the current copy, goes on or is taken by the switch.
  void end(std::string_view outcome, const std::string& text) {
    if (std::exchange(has_ended_, true)) return;
    if (copy_) return copies_.push_back(*copy_);
    trace_.outcome = outcome;
    add(outcome, text);
  }

  void end_sent(PortId port, const Packet& packet, const std::string& text) {
    if (is_following()) {
      trace_.exit = port;
      trace_.frame.resize(packet.size());
      packet.copy_to(trace_.frame.data());
    }
    end("sent", text);
  }

  void end_dropped(Drop reason, std::size_t mtu) {
    if (!copy_ && !has_ended_) {
      trace_.reason = reason;
      return end("dropped", text_of(reason));
    }
    if (std::exchange(has_ended_, true)) return;
    copy_lost_to_ = reason;
    if (reason == Drop::mtu_exceeded)
      return add("mtu", fmt::format("the copy for {} is dropped, since the MTU there is {}", *copy_, mtu));
    add("flood", fmt::format("the copy for {} is dropped; {}", *copy_, text_of(reason)));
  }

  /// `otherwise` tells of a frame that came to no end of its own, because the switch consumed it.
  Trace finish(const std::string& otherwise) && {
    copy_.reset();
    has_ended_ = !trace_.outcome.empty();
    std::ranges::stable_partition(copies_, [](const std::string& name) { return name != gateway; });
    if (!copies_.empty()) end("flooded", fmt::format("a copy goes to {}", fmt::join(copies_, ", ")));
    if (copy_lost_to_) end_dropped(*copy_lost_to_, 0);
    end("local", otherwise);
    return std::move(trace_);
  }

 private:
  static std::string text_of(Drop reason) {
    const DropReason& known = drop_reasons.at(static_cast<std::size_t>(reason));
    return fmt::format("{}: {}", known.name, known.explanation);
  }
  void add(std::string_view stage, std::string text) {
    trace_.decisions.push_back({std::string{stage}, std::move(text)});
  }

  Trace trace_;
  bool has_ended_ = false;           // the frame has, or the current copy
  std::optional<std::string> copy_;  // where the current copy goes, once the frame is being flooded
  std::vector<std::string> copies_;
  MaybeDrop copy_lost_to_;
};

}  // namespace weft
