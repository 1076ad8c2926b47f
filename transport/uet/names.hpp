#pragma once

#include <string>

#include "transport/uet/headers.hpp"

// The names of UET's codes, for people to read. A value with no name is given as a number.
namespace weft::uet {

/// A PDS packet's kind, such as "RUD request" or "close".
std::string name_of(const Pds& pds);
/// An SES header's kind, such as "write" or "read data".
std::string name_of(NextHeader next, const Ses& ses);
/// A NACK's code, such as "trimmed_at_last_hop".
std::string to_text(NackCode code);
/// A response's return code, such as "bad_key".
std::string to_text(ReturnCode code);

}  // namespace weft::uet
