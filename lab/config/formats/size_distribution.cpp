#include "lab/config/formats/size_distribution.hpp"

#include <algorithm>
#include <cmath>

#include "lab/workload/draft.hpp"

namespace weft::lab {

SizeDistribution::SizeDistribution(TextFile&& file) {
  constexpr std::int64_t max_lines = 10'000'000;
  if (file.lines() > max_lines) file.here().fail("a distribution has at most 10000000 lines; keep fewer of its points");
  for (TextFile::Row row = file.next_row(); !row.empty(); row = file.next_row()) {
    if (row.size() != 2) row[0].fail("expected BYTES CUMULATIVE_PERCENT with a space between them, like 10000 15");
    const Point point{row[0].number("the size", static_cast<double>(WorkloadDraft::largest_flow.count)),
                      row[1].number("the percentage", 100)};
    if (!points_.empty() && (point.size < points_.back().size || point.share < points_.back().share)) {
      row[0].fail("this row is below the one before it; sizes and cumulative percentages must both rise");
    }
    points_.push_back(point);
  }
  // Other simulators' files give shares of 1.
  const double whole = points_.empty() ? 0 : points_.back().share;
  if (whole != 100 && whole != 1)
    file.here().fail("the distribution must end at 100 percent; add the rows that are missing");
  for (Point& point : points_) point.share /= whole;
  if (mean() < 1) file.here().fail("the mean size is under one byte; give sizes in bytes");
}

double SizeDistribution::mean() const {
  double sum = 0;
  Point before{points_.front().size, 0};
  for (const Point& point : points_) {
    sum += (point.size + before.size) / 2 * (point.share - before.share);
    before = point;
  }
  return sum;
}

Bytes SizeDistribution::at(double share) const {
  const auto above = std::ranges::lower_bound(points_, share, {}, &Point::share);
  double size = above->size;
  if (above != points_.begin()) {
    const Point& below = *std::prev(above);
    size = std::lerp(below.size, above->size, (share - below.share) / (above->share - below.share));
  }
  return {std::max<std::int64_t>(std::llround(size), 1)};
}

}  // namespace weft::lab
