#include "verbs/hub/qp_report.hpp"

namespace weft::verbs {

void QpTable::update(int process_id, const std::string& process_name, const QpReport& report) {
  const Place place = living_.try_emplace(report.number, process_id, process_name).first;
  const roce::QpCounters before = std::exchange(place->second.report, report).counters;
  retransmits_ += report.counters.retransmits - before.retransmits;
  timeouts_ += report.counters.timeouts - before.timeouts;
  if (report.state == QpState::destroyed) end(place);
}

void QpTable::end_range(roce::QpNumber first, roce::QpNumber last) {
  for (Place place = living_.lower_bound(first); place != living_.end() && place->first <= last;) place = end(place);
}

QpTable::Place QpTable::end(Place place) {
  QpReport& report = place->second.report;
  report.state = QpState::destroyed;
  if (report.counters.packets_sent > 0 || report.counters.bytes_received > 0) {
    if (ended_.size() == max_ended) ended_.pop_front();
    ended_.push_back(std::move(place->second));
  }
  return living_.erase(place);
}

}  // namespace weft::verbs
