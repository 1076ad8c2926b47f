#include "verbs/device/completion_queue.hpp"

#include <bit>

namespace weft::verbs {

CompletionQueue::CompletionQueue(Context& owner, const ibv_cq_init_attr_ex& wanted)
    : ibv_cq_ex{},
      channel_use_{static_cast<Channel*>(wanted.channel)},
      ignores_overrun_{(wanted.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 &&
                       (wanted.flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN) != 0} {
  context = &owner.context;
  channel = wanted.channel;
  cq_context = wanted.cq_context;
  require(wanted.comp_vector < static_cast<std::uint32_t>(context->num_comp_vectors));
  resize(wanted.cqe);
}

CompletionQueue::~CompletionQueue() {
  Context::of(context).withdraw_events(*this);
  if (channel == nullptr) return;
  static_cast<Channel*>(channel)->events->extract([&](const CompletionQueue* queue) { return queue == this; });
}

void CompletionQueue::resize(std::int64_t entries) {
  require(entries > 0 && entries <= max_completions && entries >= entries_.size());
  // Cards round the size up in this way, and some programs count on the slack.
  cqe = static_cast<int>(std::bit_ceil(static_cast<std::uint32_t>(entries) + 1) - 1);
}

void CompletionQueue::arm(bool solicited_only) {
  armed_ = std::max(armed_, solicited_only ? Armed::for_solicited : Armed::for_any);
}

void CompletionQueue::add(const Entry& entry, bool solicited) {
  const bool full = entries_.size() >= static_cast<std::uint32_t>(cqe);
  if (full && ignores_overrun_) {
    take();
  } else if (full || overrun_) {
    if (!std::exchange(overrun_, true)) Context::of(context).raise(IBV_EVENT_CQ_ERR, {.cq = plain()}, this);
    return;
  }
  entries_.push(entry);
  const bool urgent = solicited || entry.completion.status != IBV_WC_SUCCESS;
  if (channel == nullptr || armed_ < (urgent ? Armed::for_solicited : Armed::for_any)) return;
  armed_ = Armed::no;
  static_cast<Channel*>(channel)->events->push(this);
}

bool CompletionQueue::has_news_of(std::uint32_t qp_number, Time since) const {
  if (last_empty_poll_ < since) return false;
  for (std::uint32_t place = 0; place < entries_.size(); ++place) {
    if (entries_[place].completion.qp_num == qp_number) return true;
  }
  return false;
}

CompletionQueue::Entry CompletionQueue::take() {
  const Entry entry = entries_.front();
  entries_.pop();
  if (entry.sends_outstanding != nullptr) *entry.sends_outstanding -= entry.sends;
  return entry;
}

void CompletionQueue::purge(std::uint32_t qp_number) {
  for (std::uint32_t left = entries_.size(); left > 0; --left) {
    const Entry entry = entries_.front();
    entries_.pop();
    if (entry.completion.qp_num != qp_number) entries_.push(entry);
  }
}

}  // namespace weft::verbs
