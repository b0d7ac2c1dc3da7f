// Prints the table of docs/onnx-operators.md.
#include "import/onnx/Import.h"

#include <cstdio>

int main() { return std::fputs(stickle::onnx::operatorTable().c_str(), stdout) < 0; }
