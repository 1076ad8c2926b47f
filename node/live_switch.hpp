#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <vector>

#include "control/api/server.hpp"
#include "control/controller.hpp"
#include "control/event_loop.hpp"
#include "control/topics.hpp"
#include "dataplane/worker.hpp"
#include "node/bgp_sockets.hpp"
#include "node/capture_desk.hpp"
#include "node/config_keeper.hpp"
#include "node/live_hardware.hpp"

namespace weft {

struct LiveOptions {
  std::size_t workers = 1;
  std::vector<unsigned> cores;  // one for each worker, or none
  bool spin = false;
  Eal::Options eal;
  api::Doors doors;
};

/// A whole switch on real devices. Its workers forward from the moment it is made, and the thread that calls run()
/// is its control thread.
class LiveSwitch final : private UpdateSink, private ConfigKeeper::Target {
 public:
  /// `config` is that of the keeper's running source. The keeper must outlive it.
  LiveSwitch(const SwitchConfig& config, const LiveOptions& options, ConfigKeeper& keeper);

  /// Returns once `stop_fd` is readable. It reads the other, a signalfd, and calls `reload` at each signal.
  void run(int stop_fd, int reload_fd, const std::function<void()>& reload);

 private:
  /// A request that waits for every shard's counters.
  struct Query {
    api::Request request;
    api::Server::Reply reply;
    std::vector<std::shared_ptr<ShardReport>> reports;
    std::size_t missing = 0;
  };

  void send(ShardId shard, Update update) override;
  void serve_workers();
  bool take_events(ShardId shard, Time now);
  void take_all_spent();
  void take_spent(const Update& update);
  void deliver_updates();
  void check_links();
  bool check_link(PortId port, bool is_new);
  void ask(const api::Request& request, api::Server::Reply reply);
  void say_goodbye();

  // In live_switch_change.cpp.
  std::vector<std::string> check(const ConfigSource& source) override;
  ConfigKeeper::Outcome apply(const ConfigSource& source, const std::function<void()>& store) override;
  void announce(const std::string& news) override;
  Duration switch_over(LiveHardware::Change& change);

  ConfigKeeper& keeper_;
  // Destroyed from the bottom up: workers stop first, and packets are freed before their pool.
  Doorbell control_bell_;
  Doorbell link_bell_;
  EventLoop loop_;
  api::Server api_;
  LiveHardware hardware_;
  Layout layout_;  // the workers' copy, so that they forward while the controller takes a change
  FileDescriptor link_monitor_;
  ShardExchange exchange_;
  std::deque<Mailbox> mailboxes_;
  std::vector<std::deque<Update>> backlogs_;  // what each mailbox has had no room for
  std::deque<Query> queries_;
  BgpSockets bgp_sockets_;
  CaptureDesk captures_;
  bool stopping_ = false;
  Controller controller_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace weft
