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

using namespace std::string_view_literals;

/// A terminal gives far less than this, and a device such as /dev/zero never ends.
constexpr Bytes max_from_device = megabytes(1);

/// ICU converts from the encoding that a byte-order mark names. Damaged text is refused, or ICU would put other letters
/// in its place. UTF-8 needs no conversion, and the mark of UTF-7 is plain letters, with which a token may begin.
std::string decoded(std::string bytes, const std::string& name) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &status);
  if (encoding == nullptr || encoding == "UTF-8"sv || encoding == "UTF-7"sv) return bytes;
  const icu::LocalUConverterPointer converter{ucnv_open(encoding, &status)};
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  const icu::UnicodeString letters{bytes.data(), size, converter.getAlias(), status};
  if (U_FAILURE(status) != 0) throw InputError{name + ": it is not valid " + encoding + "; save it as UTF-8"};
  std::string text;
  return letters.toUTF8String(text);
}

InputError not_text(const std::string& name) { return InputError{name + ": it is not a text file; name one that is"}; }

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
  const bool is_device = std::filesystem::is_character_file(file, has_no_size);
  std::string text;
  if (const std::uintmax_t size = std::filesystem::file_size(file, has_no_size); !has_no_size) {
    check_size(size);
    text.reserve(size);
  }
  for (std::array<char, 65536> block{}; stream.read(block.data(), block.size()).gcount() > 0;) {
    const std::string_view more{block.data(), static_cast<std::size_t>(stream.gcount())};
    if (is_device && std::cmp_greater(text.size() + more.size(), max_from_device.count)) throw not_text(file.string());
    check_size(text.size() + more.size());
    text += more;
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
  text = decoded(std::move(text), name);
  // A file that two tools have saved may have two marks.
  std::size_t start = 0;
  while (std::string_view{text}.substr(start).starts_with(byte_order_mark)) start += byte_order_mark.size();
  text.erase(0, start);
  if (text.find('\0') != std::string::npos) throw not_text(name);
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
