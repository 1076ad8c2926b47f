#include "verbs/device/unmap_watch.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <boost/icl/interval_map.hpp>
#include <cstdio>

#include "os/descriptor.hpp"
#include "verbs/device/background_thread.hpp"
#include "verbs/device/regions.hpp"

namespace weft::verbs {

PageRange PageRange::covering(std::uintptr_t start, std::uint64_t length) {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  return {start / page * page, (start + length + page - 1) / page * page};
}

namespace unmap_watch {
namespace {

/// UFFD_FEATURE_WP_ASYNC, from Linux 6.7. With it a file's pages can be watched too.
constexpr std::uint64_t any_memory_feature = 1 << 15;

/// Each watched run of pages can split a mapping in three, and a process may have only 65,530 mappings.
constexpr std::size_t max_exact_runs = 4096;

using Users = boost::icl::interval_map<std::uintptr_t, int>;

constinit std::atomic<int> reports = -1;
constinit bool has_started = false;
constinit bool is_crowded = false;  // when true, pages are watched in large blocks, and for good
constinit Users* users = nullptr;   // never destroyed, since other threads may still deregister at exit

/// Leaves the features that the kernel has in `api`. The kernel answers that only once on a descriptor.
FileDescriptor open_userfaultfd(uffdio_api& api) {
  FileDescriptor opened{static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY))};
  return opened.get() >= 0 && ioctl(opened.get(), UFFDIO_API, &api) == 0 ? std::move(opened) : FileDescriptor{};
}

/// The thread that unmaps may hold any lock, malloc's too, so this thread takes none but the regions'.
void serve(int descriptor) {
  pollfd wanted{descriptor, POLLIN, 0};
  while (TEMP_FAILURE_RETRY(poll(&wanted, 1, -1)) > 0 && wanted.revents == POLLIN) {
    // Reading the report lets its thread go on, so copies must have stopped by then.
    const Regions::CopyLock no_copies = Regions::of_process().stop_copies();
    uffd_msg report{};
    if (read(descriptor, &report, sizeof report) != sizeof report) continue;
    const auto remap = report.arg.remap;
    const auto remove = report.arg.remove;
    const bool is_move = report.event == UFFD_EVENT_REMAP;
    Regions::of_process().on_unmap(
        is_move ? PageRange{remap.from, remap.from + remap.len} : PageRange{remove.start, remove.end}, no_copies);
  }
}

void start() {
  uffdio_api offered{UFFD_API, 0, 0};
  open_userfaultfd(offered);
  uffdio_api wanted{UFFD_API,
                    UFFD_FEATURE_PAGEFAULT_FLAG_WP | UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP |
                        UFFD_FEATURE_EVENT_REMOVE | (offered.features & any_memory_feature),
                    0};
  FileDescriptor opened = open_userfaultfd(wanted);
  if (opened.get() < 0) {
    std::fprintf(stderr,
                 "weft: warning: userfaultfd is denied, so memory that is freed while registered keeps its key; it "
                 "needs Linux 5.11, and in a container --cap-add SYS_PTRACE\n");
    return;
  }
  if (users == nullptr) users = new Users;
  start_background_thread("weft0-unmaps", [descriptor = opened.get()] { serve(descriptor); });
  reports = opened.release();
}

Users::interval_type interval_of(PageRange pages) { return Users::interval_type::right_open(pages.start, pages.end); }

/// The kernel refuses pages that the program watches itself. The calls in abi/unmap.cpp still see those go.
bool watch(PageRange pages) {
  uffdio_register wanted{{pages.start, pages.end - pages.start}, UFFDIO_REGISTER_MODE_WP, 0};
  return ioctl(reports, UFFDIO_REGISTER, &wanted) == 0;
}

/// A block may have gaps, but one mapping in it that cannot be watched makes the kernel refuse it all.
bool watch_block_around(PageRange pages) {
  return std::ranges::any_of(std::array{30, 26, 22, 18}, [&](int bits) {
    const std::uintptr_t within = (std::uintptr_t{1} << bits) - 1;
    return watch({pages.start & ~within, (pages.end + within) & ~within});
  });
}

}  // namespace

void add(PageRange pages) {
  if (!std::exchange(has_started, true)) start();
  if (reports < 0) return;
  users->add({interval_of(pages), 1});
  is_crowded |= users->iterative_size() > max_exact_runs;
  if (!is_crowded || !watch_block_around(pages)) watch(pages);
}

void remove(PageRange pages) {
  if (reports < 0) return;
  for (auto [part, end] = users->equal_range(interval_of(pages)); part != end; ++part) {
    if (part->second > 1 || is_crowded) continue;
    release({std::max(part->first.lower(), pages.start), std::min(part->first.upper(), pages.end)});
  }
  users->subtract({interval_of(pages), 1});
}

void await_reports() {
  // The kernel gives EAGAIN before it looks at the range, which is empty.
  uffdio_writeprotect nothing{};
  while (reports >= 0 && ioctl(reports, UFFDIO_WRITEPROTECT, &nothing) != 0 && errno == EAGAIN) sched_yield();
}

void release(PageRange pages) {
  uffdio_range range{pages.start, pages.end - pages.start};
  if (reports >= 0) ioctl(reports, UFFDIO_UNREGISTER, &range);
}

void forget_in_child() {
  if (reports < 0) return;
  close(reports.exchange(-1));
  has_started = is_crowded = false;
  users->clear();
}

}  // namespace unmap_watch
}  // namespace weft::verbs
