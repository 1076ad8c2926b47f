#include "verbs/hub/shared_port.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace weft::verbs {

std::uint32_t rdma_mtu_within(std::uint32_t mtu) {
  constexpr std::size_t overhead = roce::longest_headers - ethernet_size + roce::icrc_size;
  for (const std::uint32_t payload : {4096, 2048, 1024, 512, 256}) {
    if (payload + overhead <= mtu) return payload;
  }
  return 0;
}

void Unmap::operator()(SharedPort* port) const { munmap(port, sizeof(SharedPort)); }

FileDescriptor make_port_memory() {
  FileDescriptor memory{checked(memfd_create("weft-port", MFD_CLOEXEC | MFD_ALLOW_SEALING), "make shared memory")};
  checked(ftruncate(memory.get(), sizeof(SharedPort)), "size shared memory");
  checked(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK), "seal shared memory");
  return memory;
}

MappedPort map_port(const FileDescriptor& memory) {
  void* const place = mmap(nullptr, sizeof(SharedPort), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  checked(place == MAP_FAILED ? -1 : 0, "map shared memory");
  madvise(place, sizeof(SharedPort), MADV_DONTFORK);
  return MappedPort{static_cast<SharedPort*>(place)};
}

}  // namespace weft::verbs
