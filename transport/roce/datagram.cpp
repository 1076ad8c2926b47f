#include "transport/roce/datagram.hpp"

#include <utility>

namespace weft::roce {
namespace {

/// A request whose Q_Key has this bit is sent with the queue pair's own, so that programs cannot forge privileged keys.
constexpr std::uint32_t controlled_key = 1U << 31;

}  // namespace

void DatagramService::post(Context& context, SendRequest request, const DatagramAddress& address) {
  queue_.push({std::move(request), address});
  if (queue_.size() == 1) check_oldest(context);
}

Outgoing DatagramService::next_packet(const Context& context) const {
  const auto& [request, address] = queue_[0];
  const std::uint32_t key = (address.queue_key & controlled_key) != 0 ? queue_key_ : address.queue_key;
  return {.headers = {.opcode = request.immediate ? Opcode::ud_send_immediate : Opcode::ud_send,
                      .solicited = request.solicited,
                      .dest_qp = address.qp,
                      .psn = next_psn_,
                      .deth = {key, context.number},
                      .immediate = request.immediate.value_or(0)},
          .payload_size = static_cast<std::uint32_t>(length_of(request.local)),
          .source = request.local};
}

void DatagramService::on_sent(Context& context) {
  next_psn_ += 1;
  complete_oldest(context, Status::success);
  if (queue_.empty()) return context.report_drained();
  check_oldest(context);
}

void DatagramService::deliver(Context& context, ReceiveQueue& receives, const Received& packet) {
  const std::uint32_t length = routing_header_size + packet.payload_size;
  if (const Status status = receives.check(context, length); status != Status::success) {
    return receives.reject(context, status);
  }
  if (packet.payload != nullptr) {
    Memory& memory = context.memory;
    const ByteView ip_header = packet.ip.bytes().first(ip_header_size(packet.ip.family()));
    if (!scatter(memory, receives.buffer(), routing_header_size - ip_header.size(), ip_header) ||
        !place_payload(memory, receives.buffer(), routing_header_size, packet)) {
      return receives.reject(context, Status::local_protection_error);
    }
  }
  context.counters.bytes_received += packet.payload_size;
  receives.complete(context, packet.headers, length);
}

void DatagramService::flush(Context& context) {
  while (!queue_.empty()) complete_oldest(context, Status::flushed);
}

void DatagramService::check_oldest(Context& context) {
  if (context.failed()) return;
  const Extents local = queue_.front().request.local;
  if (length_of(local) > context.settings.mtu) return fail(context, Status::local_length_error);
  if (!all_allow(context.memory, local, Access::local_read)) fail(context, Status::local_protection_error);
}

void DatagramService::complete_oldest(Context& context, Status status) {
  const SendRequest& request = queue_.front().request;
  const std::uint64_t length = status == Status::success ? length_of(request.local) : 0;
  context.counters.bytes_acknowledged += length;
  context.complete({request.id, status, Operation::send, static_cast<std::uint32_t>(length)});
  queue_.pop();
}

void DatagramService::fail(Context& context, Status status) {
  complete_oldest(context, status);
  context.fail(status);
}

}  // namespace weft::roce
