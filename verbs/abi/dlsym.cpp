// dlsym() and dlvsym(), for programs such as NCCL that open libibverbs themselves.
//
// The loader resolves RTLD_NEXT and RTLD_DEFAULT by its caller's address, so other names must be passed on by a tail
// call. This file is therefore always optimised, and never sanitised.

#include <dlfcn.h>

#include <string_view>

#include "verbs/abi/next_definition.hpp"

namespace weft::verbs {
namespace {

constinit NextDefinition<void*(void*, const char*) noexcept> next_dlsym{"dlsym"};
constinit NextDefinition<void*(void*, const char*, const char*) noexcept> next_dlvsym{"dlvsym"};

/// This function calls nothing, since a sanitiser's runtime looks for libc's functions before they work.
bool starts_with(const char* name, const char* prefix) {
  while (*prefix != '\0' && *prefix == *name) ++prefix, ++name;
  return *prefix == '\0';
}

bool may_be_verb(const char* name) {
  return starts_with(name, "ibv_") || starts_with(name, "_ibv_") || starts_with(name, "rdma_") ||
         starts_with(name, "rsocket");
}

/// The real libraries' functions that take none of a device's objects.
bool needs_no_device(std::string_view name) {
  return name.ends_with("_str") || name.starts_with("ibv_rate_to_") || name.starts_with("ibv_copy_") ||
         name.ends_with("fork_range") || name == "ibv_get_sysfs_path" || name == "ibv_read_sysfs_file" ||
         name == "ibv_register_driver";
}

bool is_in_rdma_core(const void* function) {
  Dl_info place{};
  if (dladdr(function, &place) == 0) return false;
  std::string_view file = place.dli_fname;
  file.remove_prefix(file.rfind('/') + 1);
  return file.starts_with("libibverbs") || file.starts_with("librdmacm");
}

/// Takes what the loader found. A verb that is newer than this library would crash on its objects, so it is missing.
[[gnu::noinline]] void* in_place_of(void* found, const char* name) {
  if (found == nullptr || !is_in_rdma_core(found)) return found;
  if (void* const own = own_definition(name)) return own;
  if (needs_no_device(name)) return found;
  return next_dlvsym.get()(RTLD_DEFAULT, name, "weft0");  // which fails, and so gives dlerror() its text
}

}  // namespace
}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

void* dlsym(void* handle, const char* name) noexcept {
  if (!may_be_verb(name)) return next_dlsym.get()(handle, name);
  return in_place_of(next_dlsym.get()(handle, name), name);
}

void* dlvsym(void* handle, const char* name, const char* version) noexcept {
  if (!may_be_verb(name)) return next_dlvsym.get()(handle, name, version);
  return in_place_of(next_dlvsym.get()(handle, name, version), name);
}
}
