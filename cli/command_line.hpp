#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace weft {

/// Runs a command, and returns the exit status.
using Action = std::function<int()>;
using Words = std::vector<std::string>;

/// Gives `app` every command and option. Parsing then sets `chosen`. `program` is what followed --.
/// The man pages and shell completions are made from this too.
void define_command_line(CLI::App& app, Action& chosen, const Words& program);

}  // namespace weft
