#pragma once

#include <mutex>

#include "base/units.hpp"
#include "transport/roce/fifo.hpp"
#include "verbs/device/objects.hpp"

namespace weft::verbs {

class CompletionQueue : public ibv_cq_ex, public Shared, public Eventful {
 public:
  struct Entry {
    ibv_wc completion{};
    Time time{};
    // A send queue's places are free again only once a completion of theirs has been polled, as on hardware.
    std::uint32_t* sends_outstanding = nullptr;
    std::uint32_t sends = 0;
  };

  CompletionQueue(Context& owner, const ibv_cq_init_attr_ex& wanted);
  ~CompletionQueue();

  static CompletionQueue& of(ibv_cq* queue) { return of(reinterpret_cast<ibv_cq_ex*>(queue)); }
  static CompletionQueue& of(ibv_cq_ex* queue) { return *static_cast<CompletionQueue*>(queue); }
  ibv_cq* plain() { return ibv_cq_ex_to_cq(this); }

  void resize(std::int64_t entries);
  void arm(bool solicited_only);
  bool is_armed() const { return armed_ != Armed::no; }
  void add(const Entry& entry, bool solicited);
  bool empty() const { return entries_.empty(); }
  bool has_overrun() const { return overrun_; }
  void note_empty_poll(Time wall) { last_empty_poll_ = wall; }
  /// Whether the queue has a completion of that queue pair, and a poll has found the queue empty since that wall time.
  bool has_news_of(std::uint32_t qp_number, Time since) const;
  Entry take();
  /// Takes out the entries of a queue pair that is reset or destroyed.
  void purge(std::uint32_t qp_number);

  /// From ibv_start_poll() to ibv_end_poll(), one thread has the batch and its current entry.
  std::mutex& batch() { return batch_; }
  Entry& current() { return current_; }

 private:
  enum class Armed : std::uint8_t { no, for_solicited, for_any };

  Use channel_use_;
  roce::Fifo<Entry> entries_;
  Time last_empty_poll_ = long_ago;
  Armed armed_ = Armed::no;
  bool ignores_overrun_;
  bool overrun_ = false;
  std::mutex batch_;
  Entry current_;
};

}  // namespace weft::verbs
