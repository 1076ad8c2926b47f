// Precompiled for the unit tests.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include "tests/support/bench.hpp"
