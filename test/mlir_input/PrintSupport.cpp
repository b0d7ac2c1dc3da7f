// Prints the table of docs/mlir-ops.md.
#include "import/mlir/Import.h"

#include <cstdio>

int main() { return std::fputs(stickle::mlir_input::supportTable().c_str(), stdout) < 0; }
