#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/setting.hpp"

namespace weft::lab {

/// The labs that one file stands for: every combination of what its `vary` and --vary list. The last axis changes
/// fastest. Everything here throws InputError.
class Variations {
 public:
  static constexpr std::size_t max_runs = 10'000;

  struct Value {
    std::string label;
    Setting setting;
  };

  struct Axis {
    std::string key;
    bool has_cases = false;  // each value has a name, and sets keys of its own
    std::vector<Value> values{};
  };

  /// What the command line adds.
  struct Flags {
    std::vector<std::string> overrides{};
    std::vector<std::string> varied{};
    std::optional<std::string> seed{};
  };

  Variations(Setting document, const Flags& flags);

  /// With no axes, there is one plain run.
  const std::vector<Axis>& axes() const { return axes_; }
  std::size_t runs() const { return runs_; }
  const Value& value_in(std::size_t run, std::size_t axis) const;
  Setting document_of(std::size_t run) const;

 private:
  void vary(const std::string& argument);
  void fix(const std::string& assignment);

  Setting document_;
  std::vector<Axis> axes_;
  std::vector<Setting> chosen_cases_;
  std::vector<std::string> overrides_;
  std::optional<std::string> seed_;
  std::size_t runs_ = 1;
};

}  // namespace weft::lab
