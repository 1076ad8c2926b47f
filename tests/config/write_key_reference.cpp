// Writes the JSON Schemas and the manual's pages of keys. ./dev keys runs it in the repository's root.

#include <fstream>
#include <iostream>

#include "tests/config/key_reference.hpp"

int main() {
  for (const auto& [path, text] : weft::test::key_reference_files()) {
    if (!(std::ofstream{path} << text).flush()) {
      std::cerr << "cannot write " << path << "; run this in the repository's root\n";
      return 1;
    }
    std::cout << "wrote " << path << '\n';
  }
}
