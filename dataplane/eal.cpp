#include "dataplane/eal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>
#include <rte_memory.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/text.hpp"
#include "os/clock.hpp"
#include "os/descriptor.hpp"
#include "os/log.hpp"
#include "os/scheduling.hpp"

namespace weft {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

/// Sends DPDK's messages to the log.
FILE* open_log_stream() {
  const auto write = [](void* /*cookie*/, const char* text, std::size_t size) {
    const bool serious = rte_log_cur_msg_loglevel() <= static_cast<int>(RTE_LOG_WARNING);
    const std::string_view line = trimmed({text, size});
    if (!line.empty()) log_line(serious ? LogLevel::warning : LogLevel::debug, fmt::format("DPDK: {}", line));
    return static_cast<ssize_t>(size);
  };
  return fopencookie(nullptr, "w", {nullptr, write, nullptr, nullptr});
}

/// Whether there are enough hugepages. The EAL cannot start a second time, so the kernel is asked first: a mapping
/// reserves its hugepages without using them.
bool hugepages_suffice(std::size_t size) {
  void* trial = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
  if (trial == MAP_FAILED) return false;
  // The length has to be a whole number of the machine's hugepages, whichever size those are.
  for (std::size_t page = 2 * mebibyte; munmap(trial, (size + page - 1) / page * page) != 0 && page < (1UL << 35);) {
    page *= 2;
  }
  return true;
}

/// Keeps other switches from counting hugepages until this one has taken its own. The lock is on the program's file,
/// which every switch sees, whatever its user and namespaces. Anyone may hold it, so the wait has an end.
FileDescriptor await_turn_at_hugepages() {
  using namespace std::chrono_literals;
  FileDescriptor program{open("/proc/self/exe", O_RDONLY | O_CLOEXEC)};
  const Time give_up = monotonic_now() + 10s;
  while (flock(program.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && monotonic_now() < give_up)
    std::this_thread::sleep_for(2ms);
  return program;
}

/// Claims hugepages for an EAL that is about to start, if there are enough. `turn` must then be kept until it has.
bool claim_hugepages(std::size_t size, FileDescriptor& turn) {
  turn = await_turn_at_hugepages();
  if (hugepages_suffice(size)) return true;
  turn = FileDescriptor{};
  return false;
}

/// The part of the packets' memory that the EAL is given. It keeps a record for each ordinary page, so it has those
/// packets only if they must lie in its own memory.
Bytes packet_memory_in_eal(const Eal::Options& options, bool huge) {
  if (huge) return options.packet_memory;
  switch (options.reach) {
    case PacketReach::process:
    case PacketReach::nic: return {};
    case PacketReach::back_end: return options.packet_memory;
    case PacketReach::device: break;
  }
  // For DMA the EAL keeps each buffer within a page, which wastes up to half.
  return 2 * options.packet_memory;
}

std::vector<std::string> arguments_for(const Eal::Options& options, FileDescriptor& turn_at_hugepages) {
  const auto user_gives = [&](std::initializer_list<std::string_view> flags) {
    return std::ranges::any_of(options.extra, [&](const std::string& argument) {
      return std::ranges::any_of(flags, [&](std::string_view flag) { return argument.starts_with(flag); });
    });
  };
  std::vector<std::string> arguments{"weft", "--no-telemetry",
                                     options.verbose ? "--log-level=*:info" : "--log-level=*:error"};
  if (!user_gives({"-l", "-c", "--lcores"})) {
    std::string cores;
    for (const unsigned core : allowed_cores()) cores += fmt::format("{}{}", cores.empty() ? "" : ",", core);
    arguments.push_back("--lcores=0@(" + cores + ")");
  }

  const auto in_mebibytes = [&](bool huge) {
    const Bytes size = options.own_memory + packet_memory_in_eal(options, huge);
    return (static_cast<std::size_t>(size.count) / mebibyte / 2 + 1) * 2;
  };
  const bool user_chooses_pages = user_gives({"--no-huge", "--huge-dir", "--legacy-mem", "--in-memory"});
  const bool huge = user_chooses_pages ? !user_gives({"--no-huge"})
                                       : claim_hugepages(in_mebibytes(true) * mebibyte, turn_at_hugepages);
  if (user_chooses_pages) {
    arguments.emplace_back("--no-shconf");
  } else if (huge) {
    // All pages are in one file, since a vhost-user back end takes only a few.
    arguments.insert(arguments.end(), {"--in-memory", "--single-file-segments"});
  } else {
    log_debug("{} MiB of hugepages are not free, so ordinary pages are used", in_mebibytes(true));
    arguments.insert(arguments.end(), {"--no-huge", "--no-shconf"});
  }
  if (!user_gives({"-m", "--socket-mem"})) arguments.push_back("-m" + std::to_string(in_mebibytes(huge)));

  for (const std::string& device : options.pci_devices) arguments.insert(arguments.end(), {"-a", device});
  if (options.pci_devices.empty() && !user_gives({"-a", "--allow"})) arguments.emplace_back("--no-pci");
  arguments.insert(arguments.end(), options.extra.begin(), options.extra.end());
  return arguments;
}

/// The EAL makes a runtime folder even when it has nothing to put there. This gives it one that goes away again.
class ScratchRuntimeFolder {
 public:
  ScratchRuntimeFolder() {
    std::error_code ignored;
    path_ = std::filesystem::temp_directory_path(ignored) / "weft-eal-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) path_.clear();
    if (!path_.empty()) setenv("RUNTIME_DIRECTORY", path_.c_str(), 1);
  }
  ScratchRuntimeFolder(const ScratchRuntimeFolder&) = delete;
  ScratchRuntimeFolder& operator=(const ScratchRuntimeFolder&) = delete;
  ~ScratchRuntimeFolder() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

 private:
  std::string path_;
};

}  // namespace

Eal::Eal(const Options& options) {
  FileDescriptor turn_at_hugepages;
  arguments_ = arguments_for(options, turn_at_hugepages);
  std::vector<char*> argv;
  argv.reserve(arguments_.size() + 1);
  for (std::string& argument : arguments_) argv.push_back(argument.data());
  argv.push_back(nullptr);
  log_debug("EAL arguments: {}", fmt::join(arguments_, " "));
  rte_openlog_stream(open_log_stream());

  const ScratchRuntimeFolder folder;
  // The EAL prints its usage on standard output, which is for results.
  const FileDescriptor output{dup(STDOUT_FILENO)};
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const int parsed = rte_eal_init(static_cast<int>(arguments_.size()), argv.data());
  const int error = rte_errno;
  static_cast<void>(std::fflush(stdout));
  dup2(output.get(), STDOUT_FILENO);

  const bool stray_words = parsed >= 0 && static_cast<std::size_t>(parsed) + 1 < arguments_.size();
  if (stray_words || (parsed < 0 && error == EINVAL && !options.extra.empty())) {
    throw InputError{"--eal: DPDK does not accept " + quote(fmt::to_string(fmt::join(options.extra, " "))) +
                     "; weft needs no EAL arguments, so try without"};
  }
  if (parsed < 0) require_dpdk(-error, "start DPDK (its messages above say why)");
}

bool Eal::has_hugepages() { return rte_eal_has_hugepages() != 0; }

bool Eal::may_have_too_many_pages() {
  constexpr std::uint64_t max_vfio_entries = 65'535;  // the default of vfio_iommu_type1's dma_entry_limit
  return !has_hugepages() && rte_eal_get_physmem_size() / RTE_PGSIZE_4K > max_vfio_entries;
}

void require_dpdk(int status, const std::string& action) {
  if (status < 0) throw std::runtime_error{"cannot " + action + ": " + rte_strerror(-status)};
}

}  // namespace weft
