#include "config/plain_text.hpp"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/text.hpp"

namespace weft {
namespace {

/// ICU reads the byte-order mark, and converts from the encoding that it names. A file without one is UTF-8.
std::string decoded(std::string bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &status);
  if (encoding == nullptr) return bytes;
  std::string text;
  icu::UnicodeString{bytes.data(), size, encoding}.toUTF8String(text);
  return text;
}

bool is_text(std::string_view text) { return text.find('\0') == std::string_view::npos; }

}  // namespace

std::string read_file(const std::filesystem::path& file, Bytes max_size) {
  const auto refuse = [&](const std::string& cause) { return InputError{file.string() + ": " + cause}; };
  const auto check_size = [&](std::uintmax_t size) {
    if (std::cmp_less_equal(size, max_size.count)) return;
    throw refuse("it is larger than " + std::to_string(max_size.count / 1'000'000) + " MB, the limit for such a file");
  };
  std::ifstream stream{file, std::ios::binary};
  if (!stream) throw refuse("cannot open it: " + std::generic_category().message(errno) + "; check the path");
  std::error_code has_no_size;
  if (std::filesystem::is_directory(file, has_no_size)) throw refuse("it is a folder; name a file");
  std::string text;
  if (const std::uintmax_t size = std::filesystem::file_size(file, has_no_size); !has_no_size) {
    check_size(size);
    text.reserve(size);
  }
  for (std::array<char, 65536> block{}; stream.read(block.data(), block.size()).gcount() > 0;) {
    const std::string_view more{block.data(), static_cast<std::size_t>(stream.gcount())};
    check_size(text.size() + more.size());
    text += more;
    // A device such as /dev/zero would otherwise be read up to the limit before it is refused.
    if (text.size() == block.size() && !is_text(decoded(text))) break;
  }
  return text;
}

void replace_no_break_spaces(std::string& text) {
  std::size_t kept = text.find(no_break_space);
  if (kept == std::string::npos) return;
  for (std::string_view rest = std::string_view{text}.substr(kept); !rest.empty();) {
    const bool is_space = rest.starts_with(no_break_space);
    text[kept++] = is_space ? ' ' : rest.front();
    rest.remove_prefix(is_space ? no_break_space.size() : 1);
  }
  text.resize(kept);
}

std::string as_utf8_text(std::string text, const std::string& name) {
  constexpr std::string_view byte_order_mark = "\ufeff";
  text = decoded(std::move(text));
  // A file that two tools have saved may have two marks.
  std::size_t start = 0;
  while (std::string_view{text}.substr(start).starts_with(byte_order_mark)) start += byte_order_mark.size();
  text.erase(0, start);
  if (!is_text(text)) throw InputError{name + ": it is not a text file; name one that is"};
  if (text.find('\n') == std::string::npos && text.find('\r') != std::string::npos)
    std::ranges::replace(text, '\r', '\n');
  return text;
}

std::string as_plain_text(std::string text, const std::string& name) {
  text = as_utf8_text(std::move(text), name);
  replace_no_break_spaces(text);
  return text;
}

}  // namespace weft
