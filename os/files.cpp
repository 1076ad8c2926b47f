#include "os/files.hpp"

#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace weft {

FileDescriptor open_file(const std::string& path, int flags) {
  return FileDescriptor{checked(open(path.c_str(), flags | O_CLOEXEC), "open " + path)};
}

std::string read_small_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

std::string read_word(const std::string& path) {
  std::string word;
  std::ifstream{path} >> word;
  return word;
}

std::optional<std::int64_t> read_field(const std::string& path, std::string_view key) {
  const std::string label = std::string{key} + ':';
  std::ifstream file{path};
  for (std::string word; file >> word;) {
    if (std::int64_t number = 0; word == label && file >> number) return number;
  }
  return {};
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

void write_public_file(const std::string& path, const std::string& text, bool executable) {
  checked((std::ofstream{path} << text << std::flush) ? 0 : -1, "write " + path);
  std::filesystem::permissions(path, static_cast<std::filesystem::perms>(executable ? 0755 : 0644));
}

void make_public_folder(const std::string& path) {
  std::filesystem::create_directory(path);
  std::filesystem::permissions(path, static_cast<std::filesystem::perms>(0755));
}

std::vector<int> open_descriptors() {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"})
    descriptors.push_back(std::stoi(entry.path().filename()));
  return descriptors;
}

}  // namespace weft
