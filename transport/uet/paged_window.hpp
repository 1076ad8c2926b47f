#pragma once

#include <algorithm>
#include <array>
#include <forward_list>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "transport/uet/headers.hpp"

namespace weft::uet {

/// Room for per-packet state, which many connections share so that an idle one holds none.
template <typename Slot>
class PagePool {
 public:
  static constexpr std::uint32_t page_size = 32;

  struct Page {
    Page* next = nullptr;
    Psn first;
    std::array<Slot, page_size> slots{};
  };

  PagePool() = default;
  /// The pool touches the reserved pages only as it fills, and allocates only past them.
  PagePool(std::size_t max_pages, std::size_t reserved_pages) : unmade_{max_pages} {
    reserved_.reserve(reserved_pages);
  }
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;

  bool has_page() const { return free_ != nullptr || unmade_ > 0; }

  /// The page's slots are as their last user left them.
  Page& take() {
    if (free_ != nullptr) return *std::exchange(free_, free_->next);
    --unmade_;
    return reserved_.size() < reserved_.capacity() ? reserved_.emplace_back() : grown_.emplace_front();
  }
  void give(Page& page) { page.next = std::exchange(free_, &page); }

 private:
  std::vector<Page> reserved_;
  std::forward_list<Page> grown_;
  Page* free_ = nullptr;
  std::size_t unmade_ = std::numeric_limits<std::size_t>::max();
};

/// A slot for each PSN of one connection's window. Slots never move.
template <typename Slot>
class PagedWindow {
 public:
  using Pool = PagePool<Slot>;

  explicit PagedWindow(Pool& pool) : pool_{pool} {}
  PagedWindow(const PagedWindow&) = delete;
  PagedWindow& operator=(const PagedWindow&) = delete;
  ~PagedWindow() { clear(); }

  /// Null when the PSN's page is not in use.
  Slot* find(Psn psn) const {
    Page* page = last_page_up_to(psn);
    return page != nullptr && page->first == page_of(psn) ? &page->slots[psn - page->first] : nullptr;
  }

  bool can_hold(Psn psn) const { return pool_.has_page() || find(psn) != nullptr; }

  /// Needs can_hold().
  Slot& obtain(Psn psn) {
    if (recent_ != nullptr && recent_->first == page_of(psn)) [[likely]]
      return recent_->slots[psn.value() % Pool::page_size];
    Page* page = last_page_up_to(psn);
    if (page == nullptr || page->first != page_of(psn)) {
      Page*& link = page != nullptr ? page->next : first_;
      page = &pool_.take();
      page->first = page_of(psn);
      page->next = std::exchange(link, page);
    }
    return page->slots[psn - page->first];
  }

  /// Gives back the pages that lie wholly before `psn`.
  void forget_before(Psn psn) {
    while (first_ != nullptr && first_->first < page_of(psn)) pop_page();
  }

  void clear() {
    while (first_ != nullptr) pop_page();
  }

  /// Calls `visit(Slot&)` on every slot of every page, in order.
  void for_each(auto visit) {
    for (Page* page = first_; page != nullptr; page = page->next) {
      for (Slot& slot : page->slots) visit(slot);
    }
  }

  /// Calls `visit(Slot&)` on the slots from `first` up to `end`, whose pages must be in use.
  void for_each_between(Psn first, Psn end, auto visit) {
    while (first != end) {
      const auto count = std::min<std::uint32_t>(end - first, Pool::page_size - first.value() % Pool::page_size);
      for (Slot& slot : std::span{find(first), count}) visit(slot);
      first += count;
    }
  }

 private:
  using Page = typename Pool::Page;

  static Psn page_of(Psn psn) { return Psn{psn.value() / Pool::page_size * Pool::page_size}; }

  Page* last_page_up_to(Psn psn) const {
    Page* page = recent_ != nullptr && recent_->first <= psn ? recent_ : first_;
    if (page == nullptr || page->first > psn) return nullptr;
    while (page->next != nullptr && page->next->first <= psn) page = page->next;
    return recent_ = page;
  }

  void pop_page() {
    if (recent_ == first_) recent_ = nullptr;
    pool_.give(*std::exchange(first_, first_->next));
  }

  Pool& pool_;
  Page* first_ = nullptr;
  mutable Page* recent_ = nullptr;  // most look-ups are near the last one
};

}  // namespace weft::uet
