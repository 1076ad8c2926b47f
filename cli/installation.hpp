#pragma once

#include <filesystem>

// The files that come with the program: in its build folder, or installed with it, wherever that tree now is.
// Each function throws std::runtime_error if its file is in none of those places.
namespace weft {

std::filesystem::path find_verbs_library();
std::filesystem::path find_examples();

}  // namespace weft
