#pragma once

#include <map>
#include <string>

#include "mgmt/api/request.hpp"
#include "mgmt/sliced_executor.hpp"

namespace weft {
class Controller;
struct PortProfile;
struct PortReport;
struct SwitchReport;
}  // namespace weft

namespace weft::api {

/// The counters of one switch or of many, in Prometheus's text format. The names are fixed: dashboards use them.
class Metrics {
 public:
  void add_switch(const Controller& controller, const SwitchReport& report, const SlicedExecutor& executor = {});
  Response response() const;

 private:
  class Labels;

  void add_link(const Labels& port, const Controller& controller, std::size_t id);
  void add_port(const Labels& port, const PortProfile& profile, const PortReport& own);
  void add_tables(const Labels& node, const Controller& controller);
  void add_session(const Labels& node, const Controller& controller, std::size_t index);
  /// Adds a sample. A name that ends in _total is a counter's, and any other a gauge's.
  void add(std::string_view name, std::string_view help, const Labels& labels, auto value);

  std::map<std::string_view, std::string> families_;  // by name, since the format wants a metric's samples together
};

}  // namespace weft::api
