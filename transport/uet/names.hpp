#pragma once

#include <string>

#include "transport/uet/headers.hpp"

// Words for people. A value that has none is given as a number.
namespace weft::uet {

/// Such as "RUD request" or "close".
std::string name_of(const Pds& pds);
/// Such as "write" or "read data".
std::string name_of(NextHeader next, const Ses& ses);
/// Such as "trimmed_at_last_hop".
std::string to_text(NackCode code);
/// Such as "bad_key".
std::string to_text(ReturnCode code);

}  // namespace weft::uet
