#include "os/capabilities.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <array>
#include "os/descriptor.hpp"

namespace weft {
namespace {

struct CapabilitySets {
  CapabilitySets() { checked(syscall(SYS_capget, &header, words.data()), "read capabilities"); }

  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> words{};
};

}  // namespace

bool has_capability(unsigned capability) {
  return (CapabilitySets{}.words.at(CAP_TO_INDEX(capability)).effective & CAP_TO_MASK(capability)) != 0;
}

void keep_capabilities_through_exec() {
  CapabilitySets sets;
  for (__user_cap_data_struct& word : sets.words) word.inheritable = word.permitted;
  checked(syscall(SYS_capset, &sets.header, sets.words.data()), "keep capabilities");
  for (int capability = 0; capability <= CAP_LAST_CAP; ++capability)
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0);
}

}  // namespace weft
