#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "qos/profile.hpp"

namespace weft {
namespace {

void add_set(CLI::App& command, std::vector<std::string>& overrides) {
  command.add_option("--set", overrides, "Change one value of the file, like ports.swp1.speed=10G")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

CLI::Option* add_workers(CLI::App& command, std::size_t& workers, const std::string& description) {
  return command.add_option("--workers", workers, description)->check(CLI::Range(1, static_cast<int>(max_shards)));
}

/// Adds a command whose options live as long as its action.
template <typename Options>
std::pair<CLI::App*, Options*> add_command(CLI::App& app, const std::string& name, const std::string& description,
                                           int (*function)(const Options&), Action& chosen) {
  auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, description);
  command->callback([options, function, &chosen] { chosen = [options, function] { return function(*options); }; });
  return {command, options.get()};
}

void add_link_captures(CLI::App& command, std::vector<std::string>& captures) {
  command.add_option("--capture", captures, "Write both directions of a link to a pcap file")
      ->type_name("LINK=FILE")
      ->allow_extra_args(false);
}

void add_lab_socket(CLI::App& command, std::filesystem::path& socket) {
  command.add_option("--socket", socket, "The lab's socket, when more than one is running");
}

void add_listen(CLI::App& command, ListenOptions& listen) {
  CLI::Option* place =
      command.add_option("--listen", listen.place, "Serve the API and /metrics over TCP too, read-only")
          ->type_name("[ADDRESS:]PORT");
  command.add_option("--token-file", listen.token_file, "Holds the token that allows changes over TCP")->needs(place);
}

void add_state(CLI::App& command, StateOptions& state) {
  command.add_option("--state", state.folder, "Where weft config keeps its history (default ~/.local/state/weft)")
      ->type_name("DIR");
  command.add_flag("--fresh", state.fresh, "Start from the file, and forget what weft config has changed");
}

void add_socket(CLI::App& command, std::filesystem::path& socket) {
  command.add_option("--socket", socket, "The switch's or lab's socket, when more than one is running");
}

void add_switch_and_socket(CLI::App& command, std::string& switch_name, std::filesystem::path& socket) {
  command.add_option("--switch", switch_name, "Only this one of a lab's switches")->type_name("NAME");
  add_socket(command, socket);
}

void add_run(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(app, "run", "Run one live switch in the foreground", run_command, chosen);
  command->add_option("SWITCH.yaml", options->file, "The switch's file")->required();
  CLI::Option* cores = command->add_option("--cores", options->cores, "Pin one worker to each core, like 1,2 or 4-7");
  add_workers(*command, options->workers, "Run this many workers without pinning them (default 1)")->excludes(cores);
  command->add_flag("--spin", options->spin, "Keep idle workers polling instead of sleeping");
  command->add_option("--wait-ports", options->wait_ports, "Wait this long for missing interfaces, like 60s");
  command->add_option("--eal", options->eal, "Further arguments for DPDK's EAL, as in --eal='--iova-mode pa'");
  command->add_option("--socket", options->socket, "Where to serve weft show");
  add_listen(*command, options->listen);
  add_state(*command, options->state);
  command->add_flag("-v,--verbose", options->verbose, "Log more, DPDK's own messages too");
  add_set(*command, options->overrides);
}

void add_replay(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "replay", "Play captures through a switch on the virtual clock", replay_command, chosen);
  command->add_option("SWITCH.yaml", options->file, "The switch's file")->required();
  command->add_option("--in", options->inputs, "A pcap or pcapng file to play into a port")
      ->type_name("PORT=FILE")
      ->required();
  command->add_option("--out", options->out, "The folder that gets PORT.pcap for each port")
      ->type_name("DIR")
      ->required();
  command->add_flag("--ignore-pause", options->ignore_pause, "Senders keep sending when they are paused");
  add_workers(*command, options->workers, "Spread the ports over this many shards (default 1)");
  command->add_option("--seed", options->seed, "Seed for marking, loss and ECMP");
  command->add_flag("--json", options->json, "Print the counters as JSON");
  add_set(*command, options->overrides);
}

void add_sim(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "sim", "Run a whole fabric on the virtual clock", sim_command, chosen);
  command->add_option("LAB.yaml", options->file, "The lab's file")->required();
  command->add_option("--seed", options->seed, "Seed for ECMP, marking, faults and the workload (default 1)")
      ->type_name("N");
  add_link_captures(*command, options->captures);
  command->add_option("--csv", options->csv, "The folder that gets tables of flows, links and what record names")
      ->type_name("DIR");
  command
      ->add_option("--vary", options->varied,
                   "Run every combination of these values, like transport=roce,uet or seed=1..10")
      ->type_name("KEY=A,B")
      ->allow_extra_args(false);
  command->add_option("--jobs", options->jobs, "How many of those runs go at once (default: one for each core)")
      ->type_name("N")
      ->check(CLI::Range(1, 512));
  command
      ->add_option(
          "--control-runs", options->control_runs,
          "The most times to run the lab again, to measure what its faults cost (default: 4, or more if small)")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000));
  command->add_option("--report", options->report, "Write one HTML page of charts, which opens offline")
      ->type_name("FILE.html");
  command->add_option("--fct", options->fct, "Write each flow's completion time, as HPCC's simulator does")
      ->type_name("FILE");
  command->add_flag("--verify", options->verify, "Carry real payloads, and have hosts check them and each ICRC");
  command->add_flag("--json", options->json, "Print the result as JSON");
  add_set(*command, options->overrides);
}

void add_up(CLI::App& app, Action& chosen, const Words& program) {
  const auto [command, options] = add_command(
      app, "up", "Run a lab live, each host a network namespace; after --, until a script ends", up_command, chosen);
  command->add_option("LAB.yaml", options->file, "The lab's file")->required();
  command->add_flag("--detach", options->detach, "Return once it is ready, and leave it running until weft down");
  command
      ->add_option("--dilation", options->dilation,
                   "Run this many times slower than real time, whatever its links' speeds")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000));
  add_link_captures(*command, options->captures);
  command->add_option("--report", options->report, "When it ends, write one HTML page of charts and findings")
      ->type_name("FILE.html");
  command->add_flag("--require-rdma", options->require_rdma, "Exit with 1 if no RDMA payload crossed a link");
  command->add_option("--socket", options->socket, "Where to serve weft exec, show, fault and down");
  add_listen(*command, options->listen);
  add_state(*command, options->state);
  add_set(*command, options->overrides);
  options->script = program;
}

void add_down(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "down", "End a live lab, and all that runs on its hosts", down_command, chosen);
  add_lab_socket(*command, options->socket);
}

void add_exec(CLI::App& app, Action& chosen, const Words& program) {
  const auto [command, options] = add_command(
      app, "exec", "Run the program after -- on a live lab's hosts, with the RDMA device weft0", exec_command, chosen);
  command->add_option("HOST", options->host, "Such as h0, or a set for one rank on each: h0-h3, h0,h2, leaf0 or all")
      ->required();
  add_lab_socket(*command, options->socket);
  options->command = program;
  command->add_option("CMD", options->command, "The program and its arguments, after --");
}

void add_rdma(CLI::App& app, Action& chosen, const Words& program) {
  const auto [command, options] =
      add_command(app, "rdma", "Run the verbs program after -- over an Ethernet interface", rdma_command, chosen);
  command->add_option("--interface", options->interface, "One that is up and has an address")
      ->type_name("IF")
      ->required();
  command->add_option("--dscp", options->dscp, "For traffic class 0 (default 26)")->check(CLI::Range(0, 63));
  command->add_option("--speed", options->speed, "The link's speed (default 1G)");
  command->add_option("--congestion", options->congestion, "dcqcn (default), none, or a map as in a lab's hosts");
  options->command = program;
  command->add_option("CMD", options->command, "The program and its arguments, after --");
}

void add_fault(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "fault", "Harm or mend a live lab's link, now", fault_command, chosen);
  command->add_option("LINK", options->target, "Such as leaf0-spine1, or a host for its own faults")->required();
  command->add_option("FAULT", options->effects, "loss=1%, speed=100M, down, clear, or another key of a lab's faults")
      ->required();
  add_lab_socket(*command, options->socket);
  command->add_flag("--json", options->json, "Print JSON");
}

void add_check(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "check", "Validate switch and lab files, each alone and as one fabric", check_command, chosen);
  command->add_option("FILE", options->files, "The files")->required();
  CLI::Option* links = command->add_option("--link", options->links, "A link that the files do not show")
                           ->type_name("SWITCH:PORT=SWITCH:PORT")
                           ->allow_extra_args(false);
  command->add_flag("--each", options->each, "The switches are not one fabric, so check each alone")->excludes(links);
  command->add_flag("--effective", options->effective, "Print every value in effect, defaults included");
  command->add_flag("--json", options->json, "Print the result as JSON");
  add_set(*command, options->overrides);
}

void add_decode(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "decode", "Print a capture's frames, and check each RoCE packet's ICRC", decode_command, chosen);
  command->add_option("CAPTURE", options->file, "A pcap or pcapng file, or - for standard input")->required();
  command->add_flag("--json", options->json, "Print one JSON object a line");
}

void add_show(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(app, "show", "Ask a running switch or lab", show_command, chosen);
  command
      ->add_option("TOPIC", options->topic,
                   "counters, ports, queues, flows, drops, macs, routes, neighbors, bgp, evpn, lldp, events, config, "
                   "or a lab's hosts, qps, faults, findings")
      ->required();
  command->add_option(
      "--match", options->match,
      "Only the BGP or EVPN routes of this MAC address, IP address or VNI, or the events of this kind or port");
  add_switch_and_socket(*command, options->switch_name, options->socket);
  command->add_flag("--json", options->json, "Print JSON");
}

void add_top(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "top", "Watch rates, queues, pauses and marks, by port and priority", top_command, chosen);
  command->add_option("--interval", options->interval, "Between two looks (default 1s)")->type_name("TIME");
  command->add_option("--count", options->count, "End after this many")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000'000));
  add_switch_and_socket(*command, options->switch_name, options->socket);
  command->add_flag("--json", options->json, "Print one JSON list a line");
}

void add_trace(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "trace", "Print each decision that a switch would make on one frame", trace_command, chosen);
  command->add_option("PORT", options->port, "Where it comes in; in a lab, the host or the link")->required();
  for (const auto& [flag, key, help] : std::initializer_list<std::array<const char*, 3>>{
           {"--src", "source", "Its IP source; in a lab, the host's own by default"},
           {"--dst", "destination", "Its IP destination, or a lab's host"},
           {"--dscp", "dscp", "Default 26"},
           {"--vlan", "vlan", "The tag that it comes with"},
           {"--pcp", "pcp", "That tag's priority"},
           {"--size", "size", "Of its IP packet (default 1024)"},
           {"--protocol", "protocol", "udp (the default), tcp for a SYN, or icmp for a ping of either IP version"},
           {"--src-port", "source_port", "UDP's or TCP's (default 49152)"},
           {"--dst-port", "destination_port", "UDP's or TCP's (default 4791, RoCE)"},
           {"--src-mac", "source_mac", "By default a made-up one"},
           {"--dst-mac", "destination_mac", "By default the router's, where it is routed"},
           {"--hex", "frame", "A whole frame, in place of all these"}}) {
    command->add_option(flag, options->fields[key], help);
  }
  CLI::Option* capture =
      command->add_option("--pcap", options->capture, "Take the frame from this capture")->excludes("--hex");
  command->add_option("--frame", options->number, "Its number there (default 1)")
      ->needs(capture)
      ->check(CLI::Range(1, 1'000'000'000));
  add_switch_and_socket(*command, options->switch_name, options->socket);
  CLI::Option* file = command->add_option("--file", options->file, "Ask a switch's file, and no running switch")
                          ->excludes("--socket", "--switch");
  add_set(*command, options->overrides);
  command->get_option("--set")->needs(file);
  command->add_flag("--json", options->json, "Print JSON");
}

void add_config(CLI::App& app, Action& chosen) {
  CLI::App& config = *app.add_subcommand("config", "Change a running switch or lab, and take changes back");
  config.require_subcommand(1);
  const auto add_action = [&](const char* name, const char* description, int (*function)(const ConfigOptions&)) {
    const auto added = add_command(config, name, description, function, chosen);
    add_socket(*added.first, added.second->socket);
    added.first->add_flag("--json", added.second->json, "Print JSON");
    return added;
  };
  const auto add_change = [](CLI::App& command, ConfigOptions& options) {
    command.add_option("FILE", options.file,
                       "The new file. By default its own, or with --set or --unset, what is in effect");
    add_set(command, options.overrides);
    command.add_option("--unset", options.removals, "Remove one key, like ports.swp3")
        ->type_name("KEY")
        ->allow_extra_args(false);
  };
  const auto [diff, compared] = add_action("diff", "Check a change, and print what it would do", config_diff_command);
  add_change(*diff, *compared);
  diff->add_option("--to", compared->version, "Compare with this version of the history")
      ->type_name("VERSION")
      ->excludes("FILE");
  const auto [apply, applied] = add_action("apply", "Make a change, whole or not at all", config_apply_command);
  add_change(*apply, *applied);
  apply
      ->add_option("--confirm", applied->confirm,
                   "Take it back unless weft config confirm follows in this time, like 60s")
      ->type_name("TIME");
  add_action("confirm", "Keep a change that was applied with --confirm", config_confirm_command);
  add_action("history", "List the versions that have been in effect", config_history_command);
  const auto [rollback, wanted] = add_action("rollback", "Go back to an earlier version", config_rollback_command);
  rollback->add_option("VERSION", wanted->version, "By default, the confirmed one before that in effect");
}

void add_capture(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, "capture", "Copy a port's frames, or dropped ones, to pcapng or the screen", capture_command, chosen);
  command->add_option("PORT", options->port, "A port, or any; in a lab, a host, a link or a switch");
  command->add_option("FILTER", options->filter, "As for tcpdump, like udp port 4791");
  command->add_option("--filter", options->filter, "The same")
      ->type_name("FILTER")
      ->allow_extra_args(false)
      ->excludes("FILTER");
  command->add_option("--drop", options->fields["drop"], "Only the frames dropped for this reason, or for any")
      ->type_name("REASON");
  command->add_option("--direction", options->fields["direction"], "in, out or both (default)");
  command->add_option("-s,--snap", options->fields["snap"], "Keep only this many bytes of each")->type_name("N");
  command->add_option("-c,--count", options->fields["count"], "End after this many")->type_name("N");
  command->add_option("--duration", options->duration, "End after this long")->type_name("TIME");
  CLI::Option* out = command
                         ->add_option("-w,--out", options->out,
                                      "The pcapng file. By default, standard output unless that is a terminal")
                         ->type_name("FILE");
  command->add_flag("--print", options->print, "Print a line a frame, as on a terminal")->excludes(out);
  add_switch_and_socket(*command, options->switch_name, options->socket);
  command->add_flag("--json", options->json, "Print one JSON object a line")->excludes(out);
}

void add_export(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, "export", "Write a lab as a file for each switch, and a containerlab topology", export_command, chosen);
  command->add_option("LAB.yaml", options->file, "The lab's file")->required();
  command->add_option("--out", options->out, "The folder that gets them (default: the lab's name)")->type_name("DIR");
  command->add_option("--image", options->image, "For the containers; it must have weft and ip (default weft:latest)");
  command->add_flag("--json", options->json, "List the files as JSON");
  add_set(*command, options->overrides);
}

void add_example(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, "example", "List the examples, or write one out with the files it needs", example_command, chosen);
  CLI::Option* name = command->add_option("NAME", options->name, "Such as incast");
  CLI::Option* out =
      command->add_option("--out", options->out, "The folder that gets it (default: this one)")->type_name("DIR");
  CLI::Option* force = command->add_flag("--force", options->force, "Replace files that differ");
  CLI::Option* print = command->add_flag("--print", options->print, "Print its own file, and write nothing");
  for (CLI::Option* option : {out, force, print}) option->needs(name);
  print->excludes(out, force, command->add_flag("--json", options->json, "Print JSON"));
}

void add_doctor(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, "doctor", "Say what this machine lacks, and how to get it", doctor_command, chosen);
  command->add_flag("--json", options->json, "Print JSON");
}

}  // namespace

void define_command_line(CLI::App& app, Action& chosen, const Words& program) {
  app.name("weft");
  app.description("weft: an AI-fabric switch in software, with VXLAN, eight priorities, PFC and ECN");
  app.set_version_flag("--version", "weft " WEFT_VERSION);
  app.require_subcommand(1);
  add_run(app, chosen);
  add_replay(app, chosen);
  add_sim(app, chosen);
  add_up(app, chosen, program);
  add_down(app, chosen);
  add_exec(app, chosen, program);
  add_rdma(app, chosen, program);
  add_fault(app, chosen);
  add_check(app, chosen);
  add_decode(app, chosen);
  add_show(app, chosen);
  add_top(app, chosen);
  add_trace(app, chosen);
  add_capture(app, chosen);
  add_config(app, chosen);
  add_export(app, chosen);
  add_example(app, chosen);
  add_doctor(app, chosen);
}

}  // namespace weft
