#include "cli/api_options.hpp"

#include <algorithm>

#include "config/document.hpp"

namespace weft {

api::Doors doors_for(const ListenOptions& options, std::filesystem::path socket) {
  constexpr std::size_t shortest_token = 16;
  api::Doors doors{std::move(socket)};
  if (!options.place.empty()) doors.tcp = Setting::argument("--listen", options.place).parse(api::Doors::Tcp::parse);
  if (options.token_file.empty()) return doors;
  const std::string text = read_file(options.token_file, megabytes(1));
  doors.token = trimmed(std::string_view{text}.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
  const auto is_visible = [](unsigned char letter) { return std::isgraph(letter) != 0; };
  if (doors.token.size() < shortest_token || doors.token.size() > 1024 ||
      !std::ranges::all_of(doors.token, is_visible)) {
    throw InputError{options.token_file.string() +
                     ": a token is one word of 16 to 1024 ASCII characters; openssl rand -hex 16 makes one"};
  }
  return doors;
}

}  // namespace weft
