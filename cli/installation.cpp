#include "cli/installation.hpp"

#include <unistd.h>

#include <string>

#include "os/process.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// The folder that holds the file `sign`: the build folder, or the installed one.
fs::path folder_with(const fs::path& sign, const fs::path& installed) {
  const fs::path own = fs::path{own_program()}.parent_path();
  const fs::path moved = (own / installed.lexically_relative(WEFT_PROGRAM_DIR)).lexically_normal();
  for (const fs::path& place : {own, moved, installed}) {
    if (access((place / sign).c_str(), R_OK) == 0) return place;
  }
  throw std::runtime_error{"cannot find " + sign.string() + "; keep it beside weft, or in " + installed.string()};
}

}  // namespace

fs::path find_verbs_library() {
  constexpr const char* name = "libweft-verbs.so";
  return folder_with(name, WEFT_LIBRARY_DIR) / name;
}

fs::path find_examples() { return folder_with("examples/incast.yaml", WEFT_DATA_DIR) / "examples"; }

}  // namespace weft
