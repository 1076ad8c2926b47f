#include "lab/report/export.hpp"

#include <deque>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/output_folder.hpp"
#include "cli/render/render.hpp"
#include "config/document.hpp"
#include "lab/config/variations.hpp"
#include "os/draft_file.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

/// A name that containerlab can put in a container's name.
std::string plain_name(std::string name) {
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return name;
}

void warn_of_differences(const lab::Lab& lab) {
  for (const std::string& warning : lab.warnings) std::cerr << "weft: warning: " << warning << '\n';
  if (lab.has_edge_transport())
    std::cerr << "weft: hosts speak RoCE, which their leaves carry on the UET edge transport\n";
  if (std::ranges::max(lab.topology.wires(), {}, &lab::Wire::speed).speed > gbps(10)) {
    std::cerr
        << "weft: warning: software will not fill links of over 10G, so they will never queue; slow them, as with "
           "--set topology.speed=1G\n";
  }
}

}  // namespace

int export_command(const ExportOptions& options) {
  const lab::Variations variations{load_document(options.file, {}), {options.overrides}};
  if (!variations.axes().empty()) {
    const lab::Variations::Axis& axis = variations.axes().front();
    throw InputError{"the lab varies " + quote(axis.key) + "; choose one, as with --set " +
                     quote(axis.key + "=" + axis.values.front().label)};
  }
  Setting document = variations.document_of(0);
  if (document.find("faults") != nullptr) {
    std::cerr << "weft: the lab's faults are not exported\n";
    remove_value(document, "faults");
  }
  const lab::LivePlan plan = lab::plan_live(document, options.file.parent_path(), 1);
  const std::string name = plain_name(options.file.stem());
  const fs::path folder = options.out.empty() ? fs::path{name} : options.out;
  std::vector<std::pair<fs::path, Json>> files;
  for (Json& file : lab::export_switches(plan)) {
    const fs::path path = folder / (file.at("name").get<std::string>() + ".yaml");
    if (std::error_code missing; fs::equivalent(path, options.file, missing))
      throw InputError{path.string() + " is the lab's own file; choose another folder for --out"};
    files.emplace_back(path, std::move(file));
  }
  files.emplace_back(folder / (name + ".clab.yml"), lab::export_containerlab(plan, name, options.image));
  warn_of_differences(plan.lab);

  const OutputFolder made{"--out", folder};
  std::deque<DraftFile> drafts;
  Json paths = Json::array();
  for (const auto& [path, content] : files) {
    std::ofstream out{drafts.emplace_back(path).path()};
    if (!(out << render_yaml(content)).flush()) drafts.back().fail();
    paths.push_back(path.string());
  }
  DraftFile::publish_all(drafts);
  if (options.json) {
    std::cout << render_json({{"files", paths}});
  } else {
    for (const auto& [path, content] : files) std::cout << path.string() << '\n';
  }
  return exit_done;
}

}  // namespace weft
