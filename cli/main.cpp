#include "cli/dispatch.hpp"

int main(int argc, char** argv) { return weft::dispatch(argc, argv); }
