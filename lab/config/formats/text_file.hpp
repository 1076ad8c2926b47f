#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/setting.hpp"

namespace weft::lab {

/// One word of a file. Its readers throw InputError with the file and the line.
struct Word {
  std::string_view text;
  std::size_t line = 0;
  const std::string* file = nullptr;

  Origin origin() const { return {*file + ":" + std::to_string(line), {}}; }
  [[noreturn]] void fail(const std::string& cause) const { origin().fail(cause); }
  Setting as_setting() const { return Setting::argument(origin().place, std::string{text}); }

  // `what` names the value in a message.
  std::int64_t integer(const char* what, std::int64_t min, std::int64_t max) const;
  double number(const char* what, double max) const;
};

/// Another tool's file, as rows of words. Blank rows and what follows a # are left out.
class TextFile {
 public:
  using Row = std::vector<Word>;

  /// Reads the file that a setting names. Throws InputError.
  TextFile(const Setting& path, const std::filesystem::path& folder);
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;

  bool starts_with_a_number() const;
  /// The number of lines, blank ones included.
  std::int64_t lines() const;
  /// The next row, which is empty at the file's end. A row's words live as long as the file.
  Row next_row();
  /// The last line that held a word.
  Origin here() const { return Word{{}, std::max<std::size_t>(last_line_, 1), &name_}.origin(); }

 private:
  std::string name_;
  std::string text_;
  std::string_view rest_;
  std::size_t line_ = 0;
  std::size_t last_line_ = 0;
};

}  // namespace weft::lab
