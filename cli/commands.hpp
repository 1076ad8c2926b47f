#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

// Each command takes its options and returns the exit status. An InputError that escapes is reported as status 2.
namespace weft {

inline constexpr int exit_done = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_bad_input = 2;
/// The status of every failure of a command that passes on another program's status.
inline constexpr int exit_could_not_run = 125;

struct ListenOptions {
  std::string place;
  std::filesystem::path token_file;
};

struct StateOptions {
  std::filesystem::path folder;
  bool fresh = false;
};

struct RunOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::string cores;
  std::size_t workers = 1;
  bool spin = false;
  std::string wait_ports = "0s";
  std::string eal;
  std::filesystem::path socket;
  ListenOptions listen;
  StateOptions state;
  bool verbose = false;
};
int run_command(const RunOptions& options);

struct ReplayOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::vector<std::string> inputs;
  std::filesystem::path out;
  bool ignore_pause = false;
  std::size_t workers = 1;
  std::uint64_t seed = 0;
  bool json = false;
};
int replay_command(const ReplayOptions& options);

struct SimOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::optional<std::string> seed;
  std::vector<std::string> captures;
  std::vector<std::string> varied;
  std::optional<std::size_t> jobs;
  std::optional<std::size_t> control_runs;
  std::filesystem::path csv;
  std::filesystem::path report;
  std::filesystem::path fct;
  bool verify = false;
  bool json = false;
};
int sim_command(const SimOptions& options);

struct UpOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::vector<std::string> captures;
  std::optional<std::int64_t> dilation;
  std::filesystem::path socket;
  ListenOptions listen;
  StateOptions state;
  std::filesystem::path report;
  bool require_rdma = false;
  bool detach = false;
  std::vector<std::string> script;
};
int up_command(const UpOptions& options);

struct DownOptions {
  std::filesystem::path socket;
};
int down_command(const DownOptions& options);

struct ExecOptions {
  std::string host;
  std::vector<std::string> command;
  std::filesystem::path socket;
};
int exec_command(const ExecOptions& options);

struct RdmaOptions {
  std::string interface;
  unsigned dscp = 26;
  std::string speed = "1G";
  std::string congestion = "dcqcn";
  std::vector<std::string> command;
};
int rdma_command(const RdmaOptions& options);

struct FaultOptions {
  std::string target;
  std::vector<std::string> effects;
  std::filesystem::path socket;
  bool json = false;
};
int fault_command(const FaultOptions& options);

struct CheckOptions {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> overrides;
  std::vector<std::string> links;
  bool each = false;
  bool effective = false;
  bool json = false;
};
int check_command(const CheckOptions& options);

struct DecodeOptions {
  std::filesystem::path file;
  bool json = false;
};
int decode_command(const DecodeOptions& options);

struct ShowOptions {
  std::string topic;
  std::string match;
  std::string switch_name;
  std::filesystem::path socket;
  bool json = false;
};
int show_command(const ShowOptions& options);

struct TopOptions {
  std::string interval = "1s";
  std::optional<std::size_t> count;
  std::string switch_name;
  std::filesystem::path socket;
  bool json = false;
};
int top_command(const TopOptions& options);

struct TraceOptions {
  std::string port;
  std::map<std::string, std::string> fields;  // by the API's names
  std::filesystem::path capture;
  std::size_t number = 1;
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::string switch_name;
  std::filesystem::path socket;
  bool json = false;
};
int trace_command(const TraceOptions& options);

struct ConfigOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::vector<std::string> removals;
  std::optional<std::string> confirm;
  std::optional<std::uint64_t> version;
  std::filesystem::path socket;
  bool json = false;
};
int config_diff_command(const ConfigOptions& options);
int config_apply_command(const ConfigOptions& options);
int config_confirm_command(const ConfigOptions& options);
int config_history_command(const ConfigOptions& options);
int config_rollback_command(const ConfigOptions& options);

struct CaptureOptions {
  std::string port;
  std::vector<std::string> filter;
  std::map<std::string, std::string> fields;  // by the API's names
  std::optional<std::string> duration;
  std::filesystem::path out;
  bool print = false;
  std::string switch_name;
  std::filesystem::path socket;
  bool json = false;
};
int capture_command(const CaptureOptions& options);

struct ExportOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::filesystem::path out;
  std::string image = "weft:latest";
  bool json = false;
};
int export_command(const ExportOptions& options);

struct ExampleOptions {
  std::string name;
  std::filesystem::path out;
  bool force = false;
  bool print = false;
  bool json = false;
};
int example_command(const ExampleOptions& options);

struct DoctorOptions {
  bool json = false;
};
int doctor_command(const DoctorOptions& options);

}  // namespace weft
