#pragma once

#include <cstdint>

namespace weft::verbs {

/// Whole pages of this process's addresses.
struct PageRange {
  static PageRange covering(std::uintptr_t start, std::uint64_t length);

  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

// The kernel reports each unmapping of watched pages through a userfaultfd, whoever asks for it: free() as well as a
// bare system call. It holds that thread until Regions::on_unmap() has been called. No page is ever write-protected,
// so the program sees no faults. These calls need the device's lock, but for the last two.
namespace unmap_watch {

/// Pages stay watched until each add() that covers them has had its remove().
void add(PageRange pages);
void remove(PageRange pages);
/// Waits while watched pages have gone and the kernel has still to report it.
void await_reports();
/// Joins the mappings that watching has split, since mremap() takes only one.
void release(PageRange pages);
/// The kernel watches nothing in a child process.
void forget_in_child();

}  // namespace unmap_watch
}  // namespace weft::verbs
