// Completion queues and their channels.

#include "verbs/abi/calls.hpp"
#include "verbs/device/completion_queue.hpp"
#include "verbs/device/polling_thread.hpp"

namespace weft::verbs {
namespace {

void await_reply(Device& device) {
  const Time deadline = monotonic_now() + ReplyWatch::patience;
  for (bool waits = true; waits;) {
    sched_yield();
    const Device::Lock lock{device};
    device.progress();
    if (device.reply_watch().expects_reply() && monotonic_now() > deadline) device.reply_watch().give_up();
    waits = device.reply_watch().expects_reply();
    device.on_poll(waits);
  }
}

/// Gives up to `max_count` entries to `take`, and returns how many, or minus an errno.
int poll(CompletionQueue& queue, int max_count, auto take) {
  constinit thread_local PollingThread thread;
  thread.give_way();  // a yield after the look would make the answer stale
  bool has_backlog = false;
  bool awaits_reply = false;
  int taken = 0;
  const int error = error_of(locking(queue.context, [&](Context& own) {
    if (queue.empty()) own.device.progress();
    for (; taken < max_count && !queue.empty(); ++taken) take(queue.take(), taken);
    own.device.reply_watch().on_poll(taken > 0);
    awaits_reply = taken > 0 && queue.empty() && own.device.reply_watch().expects_reply();
    own.device.on_poll(awaits_reply || (taken == 0 && !queue.is_armed()));
    has_backlog = !own.device.link().full().empty();
    if (taken == 0) queue.note_empty_poll(monotonic_now());
    require(taken > 0 || !queue.has_overrun(), EOVERFLOW);
  }));
  if (awaits_reply) error_of([&] { await_reply(Context::of(queue.context).device); });
  thread.note_poll(taken > 0, has_backlog);
  return error != 0 ? -error : taken;
}

int poll_plain(ibv_cq* queue, int max_count, ibv_wc* completions) {
  return poll(CompletionQueue::of(queue), max_count,
              [&](const CompletionQueue::Entry& entry, int place) { completions[place] = entry.completion; });
}

int request_notification(ibv_cq* queue, int solicited_only) {
  return error_of(
      locking(queue->context, [&](Context& /*own*/) { CompletionQueue::of(queue).arm(solicited_only != 0); }));
}

int next_poll(ibv_cq_ex* extended) {
  CompletionQueue& queue = CompletionQueue::of(extended);
  const int taken = poll(queue, 1, [&](const CompletionQueue::Entry& entry, int /*place*/) {
    queue.current() = entry;
    queue.status = entry.completion.status;
    queue.wr_id = entry.completion.wr_id;
  });
  return taken == 0 ? ENOENT : std::max(-taken, 0);
}

int start_poll(ibv_cq_ex* queue, ibv_poll_cq_attr* attributes) {
  if (attributes != nullptr && attributes->comp_mask != 0) return EINVAL;
  std::unique_lock batch{CompletionQueue::of(queue).batch()};
  const int error = next_poll(queue);
  if (error == 0) batch.release();
  return error;
}

template <auto Field, typename Value>
Value read_field(ibv_cq_ex* queue) {
  return CompletionQueue::of(queue).current().completion.*Field;
}

void add_extended_calls(ibv_cq_ex& queue) {
  queue.start_poll = start_poll;
  queue.next_poll = next_poll;
  queue.end_poll = [](ibv_cq_ex* own) { CompletionQueue::of(own).batch().unlock(); };
  queue.read_opcode = read_field<&ibv_wc::opcode>;
  queue.read_vendor_err = read_field<&ibv_wc::vendor_err>;
  queue.read_byte_len = read_field<&ibv_wc::byte_len>;
  queue.read_imm_data = read_field<&ibv_wc::imm_data>;
  queue.read_qp_num = read_field<&ibv_wc::qp_num>;
  queue.read_src_qp = read_field<&ibv_wc::src_qp>;
  queue.read_wc_flags = read_field<&ibv_wc::wc_flags>;
  queue.read_slid = read_field<&ibv_wc::slid>;
  queue.read_sl = read_field<&ibv_wc::sl>;
  queue.read_dlid_path_bits = read_field<&ibv_wc::dlid_path_bits>;
  queue.read_completion_ts = [](ibv_cq_ex* own) {
    return static_cast<std::uint64_t>(CompletionQueue::of(own).current().time.time_since_epoch().count());
  };
}

ibv_cq_ex* create_extended_cq(ibv_context* context, ibv_cq_init_attr_ex* wanted) {
  return null_on_error(locking(context, [&](Context& own) {
    constexpr std::uint64_t fields = std::uint64_t{IBV_WC_STANDARD_FLAGS} | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
    require((wanted->wc_flags & ~fields) == 0 && (wanted->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS) == 0, EOPNOTSUPP);
    CompletionQueue* const queue = own.completion_queues.make(own, *wanted);
    add_extended_calls(*queue);
    return queue;
  }));
}

}  // namespace

void add_completion_calls(Context& context) {
  context.context.ops.poll_cq = poll_plain;
  context.context.ops.req_notify_cq = request_notification;
  context.create_cq_ex = create_extended_cq;
}

}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return null_on_error(locking(context, [&](Context& own) { return own.channels.make(context); }));
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return destroy(channel->context, &Context::channels, *static_cast<Channel*>(channel));
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel, int comp_vector) {
  ibv_cq_init_attr_ex wanted{
      static_cast<std::uint32_t>(cqe), cq_context, channel, static_cast<std::uint32_t>(comp_vector), 0, 0, 0, nullptr};
  return ibv_cq_ex_to_cq(create_extended_cq(context, &wanted));
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
  return error_of(locking(cq->context, [&](Context& /*own*/) { CompletionQueue::of(cq).resize(cqe); }));
}

int ibv_destroy_cq(ibv_cq* cq) { return destroy(cq->context, &Context::completion_queues, CompletionQueue::of(cq)); }

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  return await_event(Context::of(channel->context).device, static_cast<Channel*>(channel)->events,
                     [&](CompletionQueue* queue) {
                       ++queue->unacknowledged;
                       *cq = queue->plain();
                       *cq_context = queue->cq_context;
                     });
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
  error_of(locking(cq->context, [&](Context& own) { own.device.acknowledge(CompletionQueue::of(cq), nevents); }));
}
}
