#include "options.hpp"

namespace vhost_load {

namespace {

Case parse_case(std::string_view name) {
  if (name == "l2") return Case::l2;
  if (name == "encap") return Case::encap;
  if (name == "decap") return Case::decap;
  if (name == "route") return Case::route;
  if (name == "mix") return Case::mix;
  throw UsageError{"unknown case '" + std::string{name} + "'"};
}

Payload parse_payload(std::string_view name) {
  if (name == "udp") return Payload::udp;
  if (name == "roce") return Payload::roce;
  throw UsageError{"--payload takes udp or roce, not '" + std::string{name} + "'"};
}

void require_consistent(const Options& options) {
  const bool roce = options.payload == Payload::roce;
  if (roce && options.frame_size % 4 != 2) {
    throw UsageError{"RoCE packets are whole words, so --size must be 66, 70, 74 and so on"};
  }
  if (options.ping_every.count() > 0 && options.test_case == Case::mix) {
    throw UsageError{"--ping-every does not go with the mix case"};
  }
  if (options.flow_window > 0 && (options.ping_every.count() > 0 || options.test_case == Case::mix)) {
    throw UsageError{"--flow-window does not go with --ping-every or the mix case"};
  }
  if (options.cnp_every > 0 && !(roce && options.test_case == Case::encap)) {
    throw UsageError{"--cnp-every needs the encap case and --payload roce"};
  }
}

}  // namespace

Options parse_options(const std::vector<std::string_view>& args) {
  if (args.size() < 2) throw UsageError{"a case and a directory are required"};
  Options options;
  options.case_name = args[0];
  options.test_case = parse_case(args[0]);
  options.socket_dir = args[1];
  for (std::size_t i = 2; i < args.size(); i += 2) {
    const std::string_view name = args[i];
    const std::string_view text = i + 1 < args.size() ? args[i + 1] : "";
    if (name == "--size")
      options.frame_size = parse_number<std::uint16_t>(name, text, 64, 9000);
    else if (name == "--flows")
      options.flows = parse_number<std::uint32_t>(name, text, 1, 500'000);
    else if (name == "--payload")
      options.payload = parse_payload(text);
    else if (name == "--cnp-every")
      options.cnp_every = parse_number<std::uint32_t>(name, text, 0, 1e6);
    else if (name == "--ping-every")
      options.ping_every = Microseconds{parse_number<double>(name, text, 0, 1e5)};
    else if (name == "--teach-until" && !text.empty())
      options.teach_until = text;
    else if (name == "--dscp")
      options.dscp = parse_number<std::uint8_t>(name, text, 0, 63);
    else if (name == "--ecn")
      options.ecn = parse_number<std::uint8_t>(name, text, 0, 3);
    else if (name == "--seconds")
      options.duration = Seconds{parse_number<double>(name, text, 0.1, 3600)};
    else if (name == "--warmup")
      options.warmup = Seconds{parse_number<double>(name, text, 0, 3600)};
    else if (name == "--turns")
      options.turns = parse_number<unsigned>(name, text, 0, 1000);
    else if (name == "--window")
      options.window = parse_number<std::uint32_t>(name, text, burst_size, 2e6);
    else if (name == "--flow-window")
      options.flow_window = parse_number<std::uint32_t>(name, text, 1, 100);
    else if (name == "--check-every")
      options.check_every = parse_number<std::uint32_t>(name, text, 1, 1e6);
    else if (name == "--core")
      options.core = parse_number<unsigned>(name, text, 0, 1023);
    else
      throw UsageError{"unknown option '" + std::string{name} + "'"};
  }
  require_consistent(options);
  return options;
}

}  // namespace vhost_load
