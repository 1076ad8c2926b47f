#include "transport/roce/work.hpp"

namespace weft::roce {

std::string to_text(Status status) {
  switch (status) {
    case Status::success: return "success";
    case Status::local_length_error: return "local_length_error";
    case Status::local_protection_error: return "local_protection_error";
    case Status::flushed: return "flushed";
    case Status::bad_response: return "bad_response";
    case Status::remote_invalid_request: return "remote_invalid_request";
    case Status::remote_access_error: return "remote_access_error";
    case Status::remote_operation_error: return "remote_operation_error";
    case Status::retry_exceeded: return "retry_exceeded";
    case Status::rnr_retry_exceeded: return "rnr_retry_exceeded";
  }
  return "unknown";
}

}  // namespace weft::roce
