#pragma once

#include <string_view>

// The page's files and its chart library, which the build puts into the program.
namespace weft::lab::assets {

extern const std::string_view markup;
extern const std::string_view style;
extern const std::string_view library;
extern const std::string_view script;

}  // namespace weft::lab::assets
