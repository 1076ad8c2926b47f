// Precompiled for the cold units. A header belongs here only if most of those units include it.

#include <fmt/core.h>
#include <algorithm>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include "control/controller.hpp"
#include "lab/model/lab.hpp"
