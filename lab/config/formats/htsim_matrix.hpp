#pragma once

#include <functional>
#include <map>

#include "lab/config/formats/text_file.hpp"

// A connection matrix of htsim's, as its file has it.
namespace weft::lab::htsim {

/// An id of zero stands for none.
using TriggerId = std::int64_t;

struct Connection {
  Word place;
  std::int64_t from = 0;
  std::int64_t to = 0;
  std::int64_t id = 0;
  Bytes size{};
  double start = 0;
  TriggerId trigger = 0;
  TriggerId send_done = 0;
  TriggerId receive_done = 0;
  bool is_message = false;  // the row is a message on the connection that has its id
  bool has_priority = false;
};

struct Trigger {
  Word place;
  bool multishot = false;
  std::int64_t count = 1;  // how many firings release all who wait
};

struct Failure {
  Word place;
  std::string switch_name;
  std::int64_t link = 0;
};

struct Matrix {
  std::vector<Connection> connections;
  std::map<TriggerId, Trigger> triggers;
  std::vector<Failure> failures;
};

// These two throw InputError.
/// Calls `admit` with each connection as it is read, which may refuse it.
Matrix parse_matrix(TextFile& file, const std::function<void(const Connection&)>& admit);
/// Refuses a matrix in which a connection would never start.
void check_triggers(const Matrix& matrix);

}  // namespace weft::lab::htsim
