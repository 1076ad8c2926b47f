#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <vector>

#include "control/controller.hpp"
#include "control/stand_in.hpp"
#include "dataplane/worker.hpp"
#include "mgmt/api/server.hpp"
#include "mgmt/capture/capture_manager.hpp"
#include "mgmt/history/config_manager.hpp"
#include "mgmt/show/topics.hpp"
#include "os/event_loop.hpp"
#include "switch/bgp_sockets.hpp"
#include "switch/live_hardware.hpp"

namespace weft {

struct LiveOptions {
  std::size_t workers = 1;
  std::vector<unsigned> cores;  // one for each worker, or none
  bool spin = false;
  Eal::Options eal;
  api::Doors doors;
};

/// A whole switch on real devices. Its workers forward from the moment it is made, and the thread that calls run()
/// is its control thread. Requests and changes of configuration have another, so that none holds that one up.
class LiveSwitch final : private UpdateSink, private ConfigManager::Target {
 public:
  /// `config` is that of the keeper's running source. The keeper must outlive it.
  LiveSwitch(const SwitchConfig& config, const LiveOptions& options, ConfigManager& keeper);

  /// Returns once `stop_fd` is readable. It reads the other, a signalfd, and calls `reload` at each signal, on
  /// the requests' thread.
  void run(int stop_fd, int reload_fd, const std::function<void()>& reload);

 private:
  /// A request that waits for every shard's counters.
  struct Query {
    api::Request request;
    api::Server::Reply reply;
    std::vector<std::shared_ptr<ShardReport>> reports;
    std::size_t missing = 0;
  };

  class LinkCheckPause;

  /// The updates that each mailbox has yet to take.
  struct Backlogs final : UpdateSink {
    explicit Backlogs(std::size_t shards) : by_shard(shards) {}
    void send(ShardId shard, Update update) override { by_shard[shard].push_back(std::move(update)); }

    std::vector<std::deque<Update>> by_shard;
  };

  void send(ShardId shard, Update update) override;
  void serve_workers();
  bool take_events(Time now);
  void take_all_spent();
  void take_spent(const Update& update);
  void deliver_updates();
  void check_links();
  bool take_links(const Devices& devices, bool are_new);
  void say_goodbye();

  // On the requests' thread.
  void serve_requests(int stop_fd, int reload_fd, const std::function<void()>& reload);
  void ask(const api::Request& request, const api::Server::Reply& reply);
  void answer(const Query& query);

  // On that too, in live_switch_change.cpp.
  std::vector<std::string> check(const ConfigSource& source) override;
  ConfigManager::Outcome apply(const ConfigSource& source, const std::function<void()>& store) override;
  void announce(const std::string& news) override;
  std::unique_ptr<StandIn> return_controller();
  Duration switch_over(LiveHardware::Change& change);

  ConfigManager& keeper_;
  // Destroyed from the bottom up: workers stop first, and packets are freed before their pool.
  Doorbell control_bell_;
  Doorbell link_bell_;
  EventLoop loop_;
  EventLoop requests_;
  Turns turns_{[this](const std::function<void()>& work) { loop_.call(work); }};
  api::Server api_;
  LiveHardware hardware_;
  Layout layout_;  // the workers' copy, so that they forward while the controller takes a change
  FileDescriptor link_monitor_;
  ShardExchange exchange_;
  std::deque<Mailbox> mailboxes_;
  Backlogs backlogs_;
  Backlogs for_switch_over_;           // what the controller sends while the requests' thread has it
  std::unique_ptr<StandIn> stand_in_;  // for that time
  std::deque<Event> postponed_;        // by the stand-in
  std::deque<Query> queries_;
  BgpSockets bgp_sockets_;
  CaptureManager captures_;
  bool checks_links_ = true;
  Controller controller_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace weft
