#include "cli/captures.hpp"

#include "lab/sim/fabric.hpp"
#include "os/log.hpp"

namespace weft {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& file) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(file), error);
  return error ? fs::absolute(file) : real;
}

Captures::Captures(const std::vector<std::string>& arguments, std::vector<fs::path> taken,
                   const lab::Topology& topology, DraftFile::Naming naming) {
  std::erase(taken, fs::path{});
  for (fs::path& file : taken) file = real_path(file);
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
      const fs::path real = real_path(file);
      if (std::ranges::count(taken, real) > 0)
        origin.fail("that is the lab's file, another capture's or a report's; choose another name");
      if (fs::is_directory(real)) origin.fail("that is a folder; name a file");
      taken.push_back(real);
      writers_.emplace_back(std::in_place, file, naming);
    } catch (const std::system_error& error) {
      origin.fail(error.what());
    }
  }
}

std::vector<fs::path> Captures::drafts() const {
  std::vector<fs::path> paths;
  for (const auto& writer : writers_) {
    if (writer && writer->file().has_hidden_name()) paths.push_back(writer->file().path());
  }
  return paths;
}

void Captures::attach(lab::Fabric& fabric, Failure failure) {
  auto next = writers_.begin();
  for (const lab::WireId wire : wires_) {
    const auto tap = [this, failure, &writer = *next++](Time time, ByteView frame) {
      try {
        if (writer) writer->write(time, frame);
      } catch (const std::system_error& error) {
        // A pipe's reader that goes takes the run along, as in any pipeline.
        if (failure == Failure::ends_run || !writer->file().is_draft()) throw;
        log_error("{}; this capture is given up, and the lab goes on", error.what());
        given_up_ = std::current_exception();
        writer.reset();
      }
    };
    fabric.links().add_tap(wire, tap);
    fabric.links().add_tap(lab::reverse_of(wire), tap);
  }
}

void Captures::finish() {
  std::vector<CaptureWriter*> whole;
  for (auto& writer : writers_) {
    if (writer) whole.push_back(&*writer);
  }
  CaptureWriter::finish_all(whole);
  if (given_up_) std::rethrow_exception(given_up_);
}

}  // namespace weft
