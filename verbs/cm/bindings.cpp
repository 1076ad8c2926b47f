#include "verbs/cm/bindings.hpp"

#include <fcntl.h>

#include <thread>

#include "os/files.hpp"
#include "os/poller.hpp"
#include "os/unix_socket.hpp"

namespace weft::verbs {
namespace {

// An offset is the service, a hash of the address that is 0 for any, and these flags. Its lowest bit is clear, since
// the kernel merges locks that touch.
constexpr std::int64_t reusable_bit = 2;
constexpr std::int64_t one_family_bit = 4;
constexpr std::int64_t ipv6_bit = 8;
constexpr unsigned address_shift = 4;
constexpr unsigned service_shift = 37;
constexpr std::int64_t offsets_of_a_service = std::int64_t{1} << service_shift;
constexpr std::int64_t address_bits = offsets_of_a_service - (1 << address_shift);

std::int64_t offset_of(const Binding& binding) {
  const std::uint64_t address = binding.address.is_host() ? binding.address.hash() | 1 : 0;
  return static_cast<std::int64_t>(binding.service << service_shift | (address << address_shift & address_bits)) |
         (binding.address.is_ipv4() ? 0 : ipv6_bit) | (binding.is_one_family ? one_family_bit : 0) |
         (binding.is_reusable ? reusable_bit : 0);
}

/// Compares two bindings of one service.
int conflict_between(std::int64_t one, std::int64_t other) {
  const std::int64_t both = one & other;
  const std::int64_t unlike = one ^ other;
  if ((both & reusable_bit) != 0 || ((both & one_family_bit) != 0 && (unlike & ipv6_bit) != 0)) return 0;
  if ((one & address_bits) == 0 || (other & address_bits) == 0) return EADDRNOTAVAIL;
  return (unlike & (address_bits | ipv6_bit)) == 0 ? EADDRINUSE : 0;
}

struct flock lock_on(short type, std::int64_t from, std::int64_t to) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = from;
  lock.l_len = to - from;
  return lock;
}

/// Keeps other processes from binding between a check and its lock. A process stopped there is not waited for.
FileDescriptor await_turn(std::uint64_t service) {
  using namespace std::chrono_literals;
  const Time give_up = monotonic_now() + 1s;
  while (true) {
    FileDescriptor turn = bind_abstract_name("weft/binding/" + std::to_string(service));
    if (turn.get() >= 0 || monotonic_now() > give_up) return turn;
    std::this_thread::sleep_for(100us);
  }
}

}  // namespace

int Bindings::try_add(const Binding& binding) { return try_take(binding, nullptr); }

int Bindings::try_replace(const Binding& held, const Binding& wanted) { return try_take(wanted, &held); }

int Bindings::try_take(const Binding& wanted, const Binding* own) {
  if (namespace_.get() < 0) {
    namespace_ =
        FileDescriptor{checked(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "open the network namespace")};
  }
  const Offset offset = offset_of(wanted);
  const Offset first = offset - offset % offsets_of_a_service;
  const Offset end = first + offsets_of_a_service;
  for (auto each = held_.lower_bound(first); each != held_.end() && each->first < end; ++each) {
    const bool is_only_itself = own != nullptr && each->first == offset_of(*own) && each->second == 1;
    if (const int error = conflict_between(offset, each->first); error != 0 && !is_only_itself) return error;
  }
  const FileDescriptor turn = await_turn(wanted.service);
  if (const int error = conflict_with_others(offset, first, end); error != 0) return error;
  add(wanted);
  if (own != nullptr) remove(*own);
  return 0;
}

/// The kernel names any one lock in a range, so the parts on each side of it are asked about in turn.
int Bindings::conflict_with_others(Offset wanted, Offset from, Offset to) const {
  if (from >= to) return 0;
  struct flock found = lock_on(F_WRLCK, from, to);
  checked(fcntl(namespace_.get(), F_OFD_GETLK, &found), "look for a port's holders");
  // A longer lock is some other program's, and no binding.
  if (found.l_type == F_UNLCK || found.l_len != 1) return 0;
  if (const int error = conflict_between(wanted, found.l_start); error != 0) return error;
  if (const int error = conflict_with_others(wanted, from, found.l_start); error != 0) return error;
  return conflict_with_others(wanted, found.l_start + 1, to);
}

void Bindings::replace(const Binding& held, const Binding& wanted) {
  add(wanted);
  remove(held);
}

void Bindings::add(const Binding& binding) {
  const Offset offset = offset_of(binding);
  const struct flock lock = lock_on(F_RDLCK, offset, offset + 1);
  checked(fcntl(namespace_.get(), F_OFD_SETLK, &lock), "hold a port");
  ++held_[offset];
}

void Bindings::remove(const Binding& binding) {
  const Offset offset = offset_of(binding);
  if (--held_[offset] > 0) return;
  held_.erase(offset);
  const struct flock lock = lock_on(F_UNLCK, offset, offset + 1);
  fcntl(namespace_.get(), F_OFD_SETLK, &lock);
}

bool binds_ipv6_only() { return read_word("/proc/sys/net/ipv6/bindv6only") == "1"; }

}  // namespace weft::verbs
