#pragma once

#include <utility>

#include "transport/roce/context.hpp"
#include "transport/roce/fifo.hpp"

namespace weft::roce {

/// The buffers that wait for sends, which take them in order.
class ReceiveQueue {
 public:
  void post(ReceiveRequest request) { requests_.push(std::move(request)); }

  /// Whether there is a buffer. A buffer from a shared queue is this queue pair's from now on.
  bool has_buffer(Context& context) {
    if (!requests_.empty()) return true;
    std::optional<ReceiveRequest> shared = context.memory.take_shared_buffer();
    if (shared) post(std::move(*shared));
    return shared.has_value();
  }

  // The calls below need has_buffer().

  Extents buffer() const { return requests_[0].local; }

  /// Whether the next buffer can take `length` bytes, or else why not. The rest of the buffer needs no valid key.
  Status check(const Context& context, std::uint64_t length) const {
    if (!start_allows(context.memory, buffer(), length, Access::local_write)) return Status::local_protection_error;
    return length <= length_of(buffer()) ? Status::success : Status::local_length_error;
  }

  /// The next buffer has taken a message of `length` bytes, whose last packet had these headers.
  void complete(Context& context, const Headers& last, std::uint32_t length) {
    const Traits& traits = last.traits();
    const bool has_word = traits.has(Traits::immediate) || traits.has(Traits::invalidate);
    context.complete({.id = requests_.front().id,
                      .operation = traits.kind == Kind::write ? Operation::receive_write : Operation::receive,
                      .length = length,
                      .immediate = has_word ? std::optional{last.immediate} : std::nullopt,
                      .source_qp = traits.has(Traits::deth) ? last.deth.source_qp() : 0,
                      .solicited = last.solicited,
                      .invalidated = traits.has(Traits::invalidate)});
    requests_.pop();
  }

  void reject(Context& context, Status status) {
    context.complete({.id = requests_.front().id, .status = status, .operation = Operation::receive});
    requests_.pop();
  }

  void flush(Context& context) {
    while (!requests_.empty()) reject(context, Status::flushed);
  }

 private:
  Fifo<ReceiveRequest> requests_;
};

}  // namespace weft::roce
