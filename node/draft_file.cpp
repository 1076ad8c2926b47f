#include "node/draft_file.hpp"

#include <cerrno>
#include <cstdio>

namespace weft {

namespace fs = std::filesystem;

DraftFile::DraftFile(const fs::path& file) : file_{file}, draft_{file} {
  constexpr int most_links = 40;  // as Linux has it
  std::error_code missing;
  if (fs::exists(file, missing) && !fs::is_regular_file(file, missing)) return;
  for (int links = 0; links < most_links && fs::is_symlink(file_, missing); ++links) {
    file_ = file_.parent_path() / fs::read_symlink(file_);
  }
  draft_ = file_.parent_path() / ("." + file_.filename().string() + ".part");
}

DraftFile::~DraftFile() {
  std::error_code missing;
  if (is_draft()) fs::remove(draft_, missing);
}

void DraftFile::publish() const {
  if (is_draft() && std::rename(draft_.c_str(), file_.c_str()) != 0) fail();
}

void DraftFile::fail() const {
  throw std::system_error{errno, std::generic_category(), "cannot write " + file_.string()};
}

}  // namespace weft
