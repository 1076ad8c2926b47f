#include "cli/captures.hpp"

#include "lab/sim/fabric.hpp"

namespace weft {

namespace fs = std::filesystem;

Captures::Captures(const std::vector<std::string>& arguments, const fs::path& lab_file, const lab::Topology& topology) {
  std::vector<fs::path> taken{fs::weakly_canonical(fs::absolute(lab_file))};
  for (const std::string& argument : arguments) {
    const Origin origin{"--capture " + quote(argument), {}};
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos || equals + 1 == argument.size())
      origin.fail("expected LINK=FILE, like " + topology.wire_name(0) + "=link.pcap");
    wires_.push_back(Setting::argument(origin.place, argument.substr(0, equals)).parse([&](std::string_view name) {
      return topology.wire_named(name);
    }));
    const fs::path file = argument.substr(equals + 1);
    try {
      const fs::path real = fs::weakly_canonical(fs::absolute(file));
      if (std::ranges::count(taken, real) > 0)
        origin.fail("that is the lab's file or another capture's; choose another name");
      if (fs::is_directory(real)) origin.fail("that is a folder; name a file");
      taken.push_back(real);
      writers_.emplace_back(file);
    } catch (const std::system_error& error) {
      origin.fail(error.what());
    }
  }
}

std::vector<fs::path> Captures::drafts() const {
  std::vector<fs::path> paths;
  for (const CaptureWriter& writer : writers_) {
    if (writer.file().is_draft()) paths.push_back(writer.file().path());
  }
  return paths;
}

void Captures::attach(lab::Fabric& fabric) {
  auto writer = writers_.begin();
  for (const lab::WireId wire : wires_) {
    const auto tap = [&file = *writer++](Time time, ByteView frame) { file.write(time, frame); };
    fabric.add_tap(wire, tap);
    fabric.add_tap(lab::reverse_of(wire), tap);
  }
}

void Captures::finish() {
  for (CaptureWriter& writer : writers_) writer.finish();
}

}  // namespace weft
