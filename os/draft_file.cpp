#include "os/draft_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

namespace weft {

namespace fs = std::filesystem;

namespace {

/// The name is random, since runs in different containers can share a process id.
fs::path new_hidden_name(const fs::path& folder) {
  std::random_device random;
  return folder / fmt::format(".weft-{:08x}{:08x}.part", random(), random());
}

/// A command may write thousands of files, and needs most of its descriptors for that.
bool can_spare(const FileDescriptor& descriptor) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<rlim_t>(descriptor.get()) < limit.rlim_cur / 16;
}

/// Another weft holds the lock for an instant. Whatever holds it for longer, as `flock FOLDER weft` does, is no run to
/// wait for.
FileDescriptor lock_folder(const fs::path& folder) {
  constexpr int max_tries = 200;
  FileDescriptor opened{open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  for (int tries = 0; tries < max_tries && flock(opened.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  return opened;
}

}  // namespace

DraftFile::DraftFile(const fs::path& file, Naming naming, mode_t mode) : file_{file}, draft_{file} {
  constexpr int max_links = 40;  // as Linux has it
  std::error_code missing;
  if (fs::exists(file, missing) && !fs::is_regular_file(file, missing)) return;
  for (int links = 0; links < max_links && fs::is_symlink(file_, missing); ++links) {
    file_ = file_.parent_path() / fs::read_symlink(file_);
  }
  // A name that is too long is better told now than at the end of the run.
  if (access(file_.c_str(), F_OK) != 0 && errno == ENAMETOOLONG) fail();
  if (naming == Naming::nameless)
    nameless_ = FileDescriptor{open(folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)};
  draft_ = fmt::format("/proc/self/fd/{}", nameless_.get());
  if (nameless_.is_open() && can_spare(nameless_) && access(draft_.c_str(), F_OK) == 0) return;
  nameless_ = FileDescriptor{};
  draft_ = hidden_.emplace(new_hidden_name(folder())).path();
  if (FileDescriptor{open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode)}.get() < 0) fail();
}

fs::path DraftFile::folder() const { return file_.has_parent_path() ? file_.parent_path() : "."; }

void DraftFile::publish() const {
  if (!is_draft()) return;
  if (hidden_) {
    if (std::rename(draft_.c_str(), file_.c_str()) != 0) fail();
    return;
  }
  // The folder looks empty meanwhile, so another run that made it and then failed has removed it.
  std::error_code ignored;
  fs::create_directories(folder(), ignored);
  // A link cannot replace a file, and a rename can.
  const BlockedSignals blocked{terminating_signals()};
  const TemporaryPath linked{new_hidden_name(folder())};
  if (linkat(AT_FDCWD, draft_.c_str(), AT_FDCWD, linked.path().c_str(), AT_SYMLINK_FOLLOW) != 0 ||
      std::rename(linked.path().c_str(), file_.c_str()) != 0)
    fail();
}

void DraftFile::publish_all(std::span<const DraftFile* const> drafts) {
  if (drafts.empty()) return;
  const FileDescriptor lock = lock_folder(drafts.front()->folder());
  const BlockedSignals blocked{terminating_signals()};
  for (const DraftFile* draft : drafts) draft->publish();
}

void DraftFile::publish_all(const std::deque<DraftFile>& drafts) {
  std::vector<const DraftFile*> each;
  each.reserve(drafts.size());
  for (const DraftFile& draft : drafts) each.push_back(&draft);
  publish_all(each);
}

void DraftFile::fail() const {
  const int error = errno;
  throw std::system_error{error, std::generic_category(), "cannot write " + file_.string()};
}

}  // namespace weft
