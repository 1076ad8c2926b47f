#include "switch/switch_api.hpp"

#include "mgmt/api/responses.hpp"
#include "mgmt/show/topics.hpp"

namespace weft {

void SwitchApi::handle(const api::Request& request, const api::Server::Reply& reply) {
  if (!ConfigManager::serves(request) && request.route != "capture") return collect_reports(request, reply);
  reply(api::Response::from([&] { return change_or_capture(request); }));
}

api::Response SwitchApi::change_or_capture(const api::Request& request) {
  api::check_switch_named(request, control_.controller());
  if (ConfigManager::serves(request)) {
    api::trim_soon(request_loop_);
    return config_.respond(request);
  }
  const CaptureRequest capture = CaptureRequest::parse(request.body);
  return control_.executor().fetch([&] { return control_.open_capture(capture); });
}

void SwitchApi::collect_reports(const api::Request& request, const api::Server::Reply& reply) {
  WorkerPool::Reports blank;
  for (std::size_t shard = 0; shard < workers_.size(); ++shard)
    blank.push_back(std::make_shared<ShardReport>(control_.controller().plan().layout, extras_for(request.route)));
  const auto on_collected = [this, request, reply,
                             changes = config_.changes_applied()](const WorkerPool::Reports& reports) {
    request_loop_.post([this, reports, request, reply, changes] {
      // A report numbers its ports and counters by the configuration that it was made under.
      if (config_.changes_applied() != changes) return collect_reports(request, reply);
      respond_with(reports, request, reply);
    });
  };
  control_.executor().run([&] {
    workers_.collect(std::move(blank), on_collected);
    control_.advance();
  });
}

void SwitchApi::respond_with(const WorkerPool::Reports& reports, const api::Request& request,
                             const api::Server::Reply& reply) {
  api::Response response = api::Response::from([&] {
    SwitchReport report{control_.controller(), reports};
    report.calendar = Calendar::from({});
    const MbufPool& pool = hardware_.pool();
    report.pool = PoolReport{pool.size(), pool.in_use(), pool.refusals()};
    return api::respond(request, control_.controller(), report, control_.executor());
  });
  api::trim_after(response, request_loop_);
  reply(std::move(response));
}

}  // namespace weft
