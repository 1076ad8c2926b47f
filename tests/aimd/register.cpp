// Adds the example schemes to whichever program or library this file is linked into.

#include "tests/aimd/aimd.hpp"
#include "transport/schemes.hpp"

namespace weft::aimd {
namespace {

[[gnu::constructor]] void register_schemes() {
  congestion_schemes().push_back({"aimd", {}, make_scheme<Scheme>});
  congestion_schemes().push_back({"aimd-cnp", {}, make_scheme<CnpScheme>});
}

}  // namespace
}  // namespace weft::aimd
