// Precompiled for the hot units. A header belongs here only if most of those units include it.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>
#include "pipeline/layout.hpp"
#include "pipeline/tables.hpp"
#include "qos/traffic_manager.hpp"
