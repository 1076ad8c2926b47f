#include "cli/launch.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "base/text.hpp"
#include "cli/installation.hpp"
#include "cli/presets.hpp"
#include "os/files.hpp"
#include "verbs/hub/shared_port.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

void append_to(const char* variable, const std::string& item) {
  const char* const before = std::getenv(variable);
  const std::string list = before != nullptr ? before : "";
  if (std::ranges::count(split(list, ':'), item) > 0) return;
  setenv(variable, (list.empty() ? item : list + ":" + item).c_str(), 1);
}

}  // namespace

RdmaMounts preload_verbs(const std::string& hub) {
  RdmaMounts view;
  // A library that was built with a sanitiser needs its runtime in front of it.
  for (const char* symbol : {"__asan_init", "__tsan_init"}) {
    Dl_info runtime{};
    if (void* address = dlsym(RTLD_DEFAULT, symbol); address != nullptr && dladdr(address, &runtime) != 0) {
      append_to("LD_PRELOAD", view.preloads.emplace_back(runtime.dli_fname));
    }
  }
  const fs::path library = view.preloads.emplace_back(find_verbs_library());
  // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
  const bool has_space = library.native().find(' ') != std::string::npos;
  if (has_space) append_to("LD_LIBRARY_PATH", library.parent_path());
  append_to("LD_PRELOAD", has_space ? library.filename() : library);
  setenv(verbs::hub_variable, hub.c_str(), 1);
  // A login, as by su -, reads this file. Its later lines win, and those are the machine's.
  view.etc_files["environment"] = apply_presets(device_presets()) + read_small_file("/etc/environment");
  return view;
}

int exec_program(const std::vector<std::string>& command) {
  constexpr int cannot_execute = 126;
  constexpr int not_found = 127;
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const int error = errno;
  std::cerr << "weft: cannot run " << quote(command.front()) << ": " << std::generic_category().message(error) << '\n';
  return error == ENOENT ? not_found : cannot_execute;
}

}  // namespace weft
