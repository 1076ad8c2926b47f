#include <deque>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/installation.hpp"
#include "cli/output_folder.hpp"
#include "cli/render/render.hpp"
#include "cli/render/table.hpp"
#include "config/document.hpp"
#include "config/json.hpp"
#include "os/draft_file.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

struct Example {
  std::string name;
  fs::path folder;
  std::string place;            // how its comments name that folder, as in examples/demo/
  std::vector<fs::path> files;  // within the folder: its own, then those that it refers to

  /// A file's text, with its commands rewritten to work in the folder that it is written to.
  std::string text_of(const fs::path& file) const {
    std::string text = read_file(folder / file, largest_document);
    for (std::size_t at = 0; (at = text.find(place, at)) != std::string::npos;) text.erase(at, place.size());
    return text;
  }
};

std::vector<fs::path> files_within(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  return files;
}

bool mentions(std::string_view text, std::string_view file) {
  for (std::size_t at = 0; (at = text.find(file, at)) != std::string::npos; ++at) {
    if (at == 0 || std::string_view{" \"'\n"}.find(text[at - 1]) != std::string::npos) return true;
  }
  return false;
}

/// An example whose file is lab.yaml takes its folder's name.
Example read_example(const fs::path& all, const fs::path& file) {
  const std::string name = file.stem() == "lab" ? file.parent_path() : file.stem().stem();
  Example example{name, (all / file).parent_path(), ("examples" / file).remove_filename(), {file.filename()}};
  const std::string text = example.text_of(file.filename());
  for (const fs::path& other : files_within(example.folder)) {
    if (other != file.filename() && mentions(text, other.native())) example.files.push_back(other);
  }
  return example;
}

/// Reads each YAML file as an example, unless it is part of another.
std::vector<Example> read_examples() {
  const fs::path all = find_examples();
  std::vector<Example> examples;
  std::vector<fs::path> parts;
  for (const fs::path& file : files_within(all)) {
    if (file.extension() != ".yaml" && file.extension() != ".yml") continue;
    const Example& example = examples.emplace_back(read_example(all, file));
    for (const fs::path& part : std::span{example.files}.subspan(1)) parts.push_back(example.folder / part);
  }
  std::erase_if(examples, [&](const Example& one) { return std::ranges::count(parts, one.folder / one.files[0]) > 0; });
  std::ranges::sort(examples, {}, &Example::name);
  return examples;
}

/// The comment that opens an example's file, without the marks.
std::string introduction_of(const Example& example) {
  const std::string text = example.text_of(example.files[0]);
  std::string introduction;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with('#')) break;
    introduction += std::string{line.substr(line.starts_with("# ") ? 2 : 1)} + '\n';
  }
  return introduction;
}

std::string summary_of(const Example& example) {
  std::string introduction = introduction_of(example);
  std::ranges::replace(introduction, '\n', ' ');
  return introduction.substr(0, introduction.find(". "));
}

void list(const std::vector<Example>& examples, bool as_json) {
  Table table{{"example", "shows"}};
  Json entries = Json::array();
  for (const Example& example : examples) {
    table.add({example.name, summary_of(example)});
    const std::vector<std::string> files{example.files.begin(), example.files.end()};
    entries.push_back({{"name", example.name}, {"summary", summary_of(example)}, {"files", files}});
  }
  std::cout << (as_json ? render_json(entries) : table.text() + "\nWrite one out with weft example NAME.\n");
}

const Example& example_named(const std::vector<Example>& examples, const std::string& name) {
  std::vector<std::string> names;
  for (const Example& example : examples) {
    if (example.name == name || example.files[0] == name) return example;
    names.push_back(example.name);
  }
  throw InputError{"there is no example " + quote(name) + "; " + suggest(name, names)};
}

bool holds(const fs::path& file, const std::string& text) {
  std::error_code missing;
  return fs::file_size(file, missing) == text.size() && read_file(file, largest_document) == text;
}

/// Writes all of an example's files or none. A file that is there already, as it would be written, is left alone.
void write_out(const Example& example, const ExampleOptions& options) {
  std::vector<fs::path> wanted;
  for (const fs::path& file : example.files) {
    const fs::path path = options.out / file;
    if (holds(path, example.text_of(file))) continue;
    if (std::error_code missing; fs::exists(fs::symlink_status(path, missing)) && !options.force) {
      throw InputError{quote(path.string()) +
                       " exists and differs from the example; choose a folder with --out, replace it with --force, "
                       "or send the example to standard output with --print"};
    }
    wanted.push_back(file);
  }
  std::deque<OutputFolder> folders;
  std::deque<DraftFile> drafts;
  for (const fs::path& file : wanted) {
    const fs::path path = options.out / file;
    if (path.has_parent_path()) folders.emplace_back("--out", path.parent_path());
    std::ofstream out{drafts.emplace_back(path).path()};
    if (!(out << example.text_of(file)).flush()) drafts.back().fail();
  }
  DraftFile::publish_all(drafts);
}

}  // namespace

int example_command(const ExampleOptions& options) {
  const std::vector<Example> examples = read_examples();
  if (options.name.empty()) {
    list(examples, options.json);
    return exit_done;
  }
  const Example& example = example_named(examples, options.name);
  if (options.print) {
    std::cout << example.text_of(example.files[0]);
    return exit_done;
  }
  write_out(example, options);
  Json paths = Json::array();
  for (const fs::path& file : example.files) paths.push_back((options.out / file).string());
  if (options.json) {
    std::cout << render_json({{"files", paths}});
    return exit_done;
  }
  for (const Json& path : paths) std::cout << path.get<std::string>() << '\n';
  std::cerr << '\n' << introduction_of(example);
  return exit_done;
}

}  // namespace weft
