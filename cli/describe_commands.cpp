// A program for the build alone. It prints weft's command line as JSON, for packaging/manual.py.

#include <CLI/CLI.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command_line.hpp"

namespace {

using Json = nlohmann::json;

Json describe_option(const CLI::Option& option) {
  Json flags = Json::array();
  for (const std::string& letter : option.get_snames()) flags.push_back("-" + letter);
  for (const std::string& word : option.get_lnames()) flags.push_back("--" + word);
  // A type's name is followed by what its checks say, as in "N:INT in [1 - 512]".
  const std::string type = option.get_type_name();
  const std::string value = type.substr(0, std::min(type.find(":INT in"), type.find(":UINT in")));
  return {{"flags", flags},
          {"value", flags.empty()                         ? option.get_name()
                    : option.get_items_expected_max() > 0 ? value
                                                          : ""},
          {"required", option.get_required()},
          {"repeats", option.get_items_expected_max() > 1},
          {"help", option.get_description()}};
}

Json describe(const CLI::App& command) {
  Json described{{"name", command.get_name()},
                 {"help", command.get_description()},
                 {"options", Json::array()},
                 {"commands", Json::array()}};
  for (const CLI::Option* option : command.get_options()) described["options"].push_back(describe_option(*option));
  for (const CLI::App* inner : command.get_subcommands({})) described["commands"].push_back(describe(*inner));
  return described;
}

}  // namespace

int main() try {
  CLI::App app;
  weft::Action chosen;
  weft::define_command_line(app, chosen, {});
  return (std::cout << describe(app)).flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
