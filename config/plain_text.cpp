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

/// The encoding that a byte-order mark names. Null for UTF-8, which needs no conversion, and for a file with no mark.
const char* foreign_encoding_of(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding =
      ucnv_detectUnicodeSignature(bytes.data(), static_cast<std::int32_t>(bytes.size()), nullptr, &status);
  return encoding != nullptr && std::string_view{encoding} != "UTF-8" ? encoding : nullptr;
}

/// Damaged text is refused, since ICU would otherwise put other letters in its place.
std::string converted(std::string_view bytes, const char* encoding, const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter{ucnv_open(encoding, &status)};
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  const icu::UnicodeString letters{bytes.data(), static_cast<std::int32_t>(bytes.size()), converter.getAlias(), status};
  if (U_FAILURE(status) != 0) throw InputError{name + ": it is not valid " + encoding + "; save it as UTF-8"};
  std::string text;
  return letters.toUTF8String(text);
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
    if (text.size() == block.size() && !is_text(text) && foreign_encoding_of(text) == nullptr) break;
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
  if (const char* encoding = foreign_encoding_of(text)) text = converted(text, encoding, name);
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
