#include "cli/dispatch.hpp"

#include <CLI/CLI.hpp>
#include <iostream>

#include "base/text.hpp"
#include "cli/command_line.hpp"
#include "cli/commands.hpp"
#include "os/log.hpp"
#include "os/signals.hpp"

namespace weft {
namespace {

void refuse_unknown_command(const CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  throw InputError{"unknown command " + quote(word) + "; " + suggest(word, names)};
}

/// Whether the command ends with another program's status, so that its own failures need one apart.
bool runs_a_program(int argc, char** argv) {
  return argc > 1 && (argv[1] == std::string{"exec"} || argv[1] == std::string{"rdma"});
}

/// Takes what follows -- off the arguments, untouched by the parser's own ideas of lists and quotes.
Words take_program(int& argc, char** argv) {
  if (!runs_a_program(argc, argv) && (argc < 2 || argv[1] != std::string{"up"})) return {};
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string{"--"});
  argc = static_cast<int>(dashes - argv);
  return {std::min(dashes + 1, end), end};
}

int parse_and_run(int argc, char** argv) {
  const Words program = take_program(argc, argv);
  CLI::App app;
  Action chosen;
  define_command_line(app, chosen, program);
  if (argc < 2) {
    std::cerr << app.help();
    return exit_bad_input;
  }
  refuse_unknown_command(app, argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_done : runs_a_program(argc, argv) ? exit_could_not_run : exit_bad_input;
  }
  open_log();
  handle_signals({SIGCHLD}, SIG_DFL);  // if a parent left it ignored, no child could be waited for
  const int status = chosen();
  if (!std::cout.flush()) throw std::runtime_error{"cannot write to standard output"};
  return status;
}

}  // namespace

int dispatch(int argc, char** argv) {
  try {
    return parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    std::cerr << "weft: " << (lacks_memory ? "out of memory; give it more, or use a smaller file" : error.what())
              << '\n';
    if (runs_a_program(argc, argv)) return exit_could_not_run;
    return dynamic_cast<const InputError*>(&error) != nullptr ? exit_bad_input : exit_failed;
  }
}

}  // namespace weft
