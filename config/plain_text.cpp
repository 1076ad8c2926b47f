#include "config/plain_text.hpp"

#include <iconv.h>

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

constexpr std::string_view byte_order_mark = "\ufeff";

bool is_wide(std::string_view text) { return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"); }

/// PowerShell writes UTF-16.
void convert_to_utf8(std::string& text, const std::string& name) {
  if (!is_wide(text)) return;
  std::string result(text.size() / 2 * 3, '\0');
  char* from = text.data();
  char* to = result.data();
  std::size_t unread = text.size();
  std::size_t room = result.size();
  iconv_t converter = iconv_open("UTF-8", text.starts_with("\xff\xfe\0\0"sv) ? "UTF-32" : "UTF-16");
  const bool opened = converter != reinterpret_cast<iconv_t>(-1);
  if (opened) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread > 0) throw InputError{name + ": it is not valid UTF-16; save it as UTF-8"};
  result.resize(result.size() - room);
  text = std::move(result);
}

}  // namespace

std::string read_file(const std::filesystem::path& file, Bytes largest) {
  const auto refuse = [&](const std::string& cause) { return InputError{file.string() + ": " + cause}; };
  const auto check_size = [&](std::uintmax_t size) {
    if (std::cmp_less_equal(size, largest.count)) return;
    throw refuse("it is larger than " + std::to_string(largest.count / 1'000'000) + " MB, the limit for such a file");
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
    if (more.find('\0') != std::string_view::npos && !is_wide(text)) break;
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
  convert_to_utf8(text, name);
  // A file that two tools have saved may have two.
  std::size_t start = 0;
  while (std::string_view{text}.substr(start).starts_with(byte_order_mark)) start += byte_order_mark.size();
  text.erase(0, start);
  if (text.find('\0') != std::string::npos) throw InputError{name + ": it is not a text file; name one that is"};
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
