#pragma once

namespace weft {

/// Runs the command that the arguments name, reports its failure on standard error, and returns the exit status.
int dispatch(int argc, char** argv);

}  // namespace weft
