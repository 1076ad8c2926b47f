#pragma once

#include "lab/model/lab.hpp"
#include "lab/sim/routing/routing.hpp"

namespace weft::lab {

class Fabric;

/// Gives every switch all its shortest paths. When links change, the new routes are in place at the same instant.
class StaticRouting final : public Routing {
 public:
  /// The arguments must outlive this object.
  StaticRouting(const Lab& lab, Fabric& fabric) : lab_{lab}, fabric_{fabric} {}

  void converge() override;
  void on_links_settled() override { converge(); }

 private:
  const Lab& lab_;
  Fabric& fabric_;
};

}  // namespace weft::lab
