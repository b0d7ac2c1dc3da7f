#include "runtime/model/StepReport.h"

#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

namespace stickle::runtime {

void reportStep(const stickle_step &step, int64_t firstStartNs) {
  if (getenv("ONNX_MLIR_NO_INSTRUMENT") || getenv("ONNX_MLIR_NO_INSTRUMENT_TIME"))
    return;
  // Opening the file for each step costs no time that is reported, and leaves nothing to release.
  const char *path = getenv("ONNX_MLIR_INSTRUMENT_FILE");
  int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
  int stream = file < 0 ? STDOUT_FILENO : file;

  auto printLine = [&](const char *moment, long long elapsedNs) {
    long long elapsedUs = elapsedNs / 1000;
    long long totalUs = (step.start_ns + elapsedNs - firstStartNs) / 1000;
    // In integers, since the client's locale may write a decimal comma.
    dprintf(stream, "==PERF-REPORT==, %s, %s, %lld.%06lld, %lld.%06lld\n", step.name, moment,
            elapsedUs / 1'000'000, elapsedUs % 1'000'000, totalUs / 1'000'000, totalUs % 1'000'000);
  };
  if (step.start_ns == firstStartNs)
    dprintf(stream, "==START-REPORT==\n");
  printLine("before", 0);
  printLine("after", step.duration_ns);
  if (file >= 0)
    close(file);
}

} // namespace stickle::runtime
