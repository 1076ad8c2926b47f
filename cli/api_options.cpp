#include "cli/api_options.hpp"

#include <algorithm>

#include "config/document.hpp"

namespace weft {

api::Endpoints endpoints_for(const ListenOptions& options, std::filesystem::path socket) {
  constexpr std::size_t min_token_size = 16;
  api::Endpoints endpoints{std::move(socket)};
  if (!options.place.empty())
    endpoints.tcp = Setting::argument("--listen", options.place).parse(api::Endpoints::Tcp::parse);
  if (options.token_file.empty()) return endpoints;
  const std::string text = as_utf8_text(read_file(options.token_file, megabytes(1)), options.token_file.string());
  endpoints.token = trimmed(text);
  const auto is_visible = [](unsigned char letter) { return std::isgraph(letter) != 0; };
  if (endpoints.token.size() < min_token_size || endpoints.token.size() > 1024 ||
      !std::ranges::all_of(endpoints.token, is_visible)) {
    throw InputError{options.token_file.string() +
                     ": a token is one word of 16 to 1024 ASCII characters; openssl rand -hex 16 makes one"};
  }
  return endpoints;
}

}  // namespace weft
