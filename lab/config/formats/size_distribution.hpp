#pragma once

#include <vector>

#include "lab/config/formats/text_file.hpp"

namespace weft::lab {

/// Flow sizes, as points of their cumulative distribution with straight lines between them.
class SizeDistribution {
 public:
  explicit SizeDistribution(Bytes only) : points_{{static_cast<double>(only.count), 1}} {}
  /// Reads HPCC's rows of `BYTES CUMULATIVE_PERCENT`. Throws InputError.
  explicit SizeDistribution(TextFile&& file);

  /// The mean size, in bytes.
  double mean() const;
  /// The size that this share of flows, from 0 to 1, is under. It is at least a byte.
  Bytes at(double share) const;

 private:
  struct Point {
    double size;
    double share;
  };

  std::vector<Point> points_;
};

}  // namespace weft::lab
