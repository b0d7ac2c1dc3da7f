// The C API as its header describes it.
#include "ScaleModel.h"

#include <filesystem>
#include <fstream>

namespace {

namespace fs = std::filesystem;

/// A file in the temporary folder, for as long as the test runs.
struct ScratchFile {
  ~ScratchFile() { fs::remove(path); }
  void replaceWith(const char *source) const {
    fs::remove(path);
    fs::copy_file(source, path);
  }
  fs::path path = fs::temp_directory_path() / ("stickle-test-" + std::to_string(getpid()) + ".so");
};

std::string loadError(const fs::path &path, stickle_status expected = STICKLE_ERROR_LIBRARY) {
  stickle_model *model = nullptr;
  EXPECT_EQ(stickle_load(path.c_str(), nullptr, &model), expected);
  EXPECT_EQ(model, nullptr);
  std::string message = stickle_last_error(), prefix = "cannot load '" + path.string() + "': ";
  return message.starts_with(prefix) ? message.substr(prefix.size()) : "no path in: " + message;
}

template <typename Change> std::string inputError(Change change, int64_t count = 2) {
  Sample sample(2, 3);
  change(sample.inputs[0], sample.inputs[1]);
  stickle_tensor y{};
  EXPECT_EQ(stickle_run(loadModel(1).get(), sample.inputs, count, &y, 1, nullptr),
            STICKLE_ERROR_INPUT);
  EXPECT_EQ(y.data, nullptr);
  return stickle_last_error();
}

TEST(Api, RunsShapesThatGrowAndShrink) {
  Model model = loadModel(3);
  for (auto [rows, columns] : {std::pair{1, 1}, {0, 4}, {7, 0}, {2, 5}, {1000, 700}, {5, 9}})
    EXPECT_TRUE(Sample(rows, columns).runsCorrectly(model)) << rows << 'x' << columns;
}

TEST(Api, WritesIntoTheCallersBuffer) {
  Sample sample(2, 3);
  std::vector<float> buffer(7, -1);
  stickle_tensor y{buffer.data(), 28};
  ASSERT_EQ(stickle_run(loadModel(1).get(), sample.inputs, 2, &y, 1, nullptr), STICKLE_OK);
  sample.expected.push_back(-1);
  EXPECT_EQ(buffer, sample.expected);
  EXPECT_EQ(y.data, buffer.data());
  EXPECT_EQ(std::vector(y.shape, y.shape + y.rank), (std::vector<int64_t>{2, 3}));
}

TEST(Api, AFlagStopsACall) {
  Model model = loadModel(1);
  Sample sample(2, 3);
  int flag = 1;
  stickle_run_details details{.size = sizeof details, .stop = &flag};
  stickle_tensor y{};
  auto run = [&] { return stickle_run(model.get(), sample.inputs, 2, &y, 1, &details); };
  EXPECT_EQ(run(), STICKLE_ERROR_STOPPED);
  EXPECT_EQ(y.data, nullptr);

  // What lies past the details of an older program is not its flag.
  details.size = offsetof(stickle_run_details, stop);
  EXPECT_EQ(run(), STICKLE_OK);
  details.size = sizeof details;
  flag = 0;
  EXPECT_EQ(run(), STICKLE_OK);
  free(y.data);
}

TEST(Api, RefusesASmallBufferAndGivesTheShape) {
  Sample sample(2, 3);
  float buffer[5];
  stickle_tensor y{buffer, sizeof buffer};
  EXPECT_EQ(stickle_run(loadModel(1).get(), sample.inputs, 2, &y, 1, nullptr),
            STICKLE_ERROR_BUFFER);
  EXPECT_STREQ(stickle_last_error(),
               "output 'y' has shape [2, 3] and needs 24 bytes, but its buffer has 20");
  EXPECT_EQ(y.data, buffer);
  EXPECT_EQ(y.shape[1], 3);
}

TEST(Api, RefusesABufferThatOverlapsAnInput) {
  Model model = loadModel(1);
  Sample sample(2, 3);
  // Each tensor takes six floats, and claims the rest of the block as its buffer.
  float block[18] = {};
  sample.inputs[0].data = block + 6;
  sample.inputs[0].bytes = 48;
  for (int start = 0; start <= 12; ++start) {
    stickle_tensor y{block + start, int64_t{4} * (18 - start)};
    EXPECT_EQ(stickle_run(model.get(), sample.inputs, 2, &y, 1, nullptr),
              start == 0 || start == 12 ? STICKLE_OK : STICKLE_ERROR_INPUT);
  }
  EXPECT_STREQ(stickle_last_error(), "output 'y' overlaps input 'x'");

  sample.inputs[0].shape[0] = 0;
  stickle_tensor empty{sample.scale.data(), 12};
  EXPECT_EQ(stickle_run(model.get(), sample.inputs, 2, &empty, 1, nullptr), STICKLE_OK);
}

TEST(Api, NamesTheBadInput) {
  using Input = stickle_tensor &;
  EXPECT_EQ(inputError([](Input, Input) {}, 1),
            "got 1 input, but the model expects 2: 'x', 'scale'");
  EXPECT_TRUE(inputError([](Input x, Input) {
                x.type = STICKLE_INT32;
              }).starts_with("input 'x' has type int32, but the model expects float32"));
  EXPECT_EQ(inputError([](Input x, Input) { x.rank = 1; }),
            "input 'x' has shape [2], but the model expects [rows, columns]");
  EXPECT_EQ(inputError([](Input x, Input) { x.rank = 99; }),
            "input 'x' has rank 99, but the model expects [rows, columns]");
  EXPECT_EQ(inputError([](Input x, Input) { x.shape[0] = -1; }),
            "input 'x' has shape [-1, 3], but the model expects [rows, columns]");
  EXPECT_EQ(inputError([](Input x, Input) { x.shape[0] = int64_t{1} << 62; }),
            "input 'x' has shape [4611686018427387904, 3], which is too large");
  EXPECT_EQ(inputError([](Input x, Input) { x.bytes = 23; }),
            "input 'x' has 23 bytes of data, but its shape [2, 3] needs 24");
  EXPECT_EQ(inputError([](Input x, Input) { x.data = nullptr; }),
            "input 'x' has 0 bytes of data, but its shape [2, 3] needs 24");
  EXPECT_EQ(inputError([](Input x, Input) { x.data = static_cast<char *>(x.data) + 1; }),
            "input 'x' is not aligned for its element type");
}

TEST(Api, ReportsSteps) {
  std::vector<stickle_step> steps;
  stickle_run_details details{sizeof details,
                              [](void *user, const stickle_step *step) {
                                static_cast<decltype(steps) *>(user)->push_back(*step);
                              },
                              &steps};
  Sample sample(2, 3);
  float buffer[6];
  stickle_tensor y{buffer, sizeof buffer};
  Model model = loadModel(1);
  ASSERT_EQ(stickle_run(model.get(), sample.inputs, 2, &y, 1, &details), STICKLE_OK);
  ASSERT_EQ(steps.size(), 1);
  EXPECT_STREQ(steps[0].name, "scale");
  EXPECT_EQ(steps[0].flops, 2'000'000);
}

TEST(Api, TakesTheLongerStructsOfLaterVersions) {
  struct {
    stickle_load_options known;
    int64_t later;
  } options{{.size = sizeof options, .threads = 1}, 0};
  stickle_model *model = nullptr;
  ASSERT_EQ(stickle_load(kScaleLibrary, &options.known, &model), STICKLE_OK);
  EXPECT_TRUE(Sample(2, 3).runsCorrectly({model, stickle_release}));
  options.known.size = 0;
  EXPECT_EQ(stickle_load(kScaleLibrary, &options.known, &model), STICKLE_ERROR_INPUT);
  EXPECT_EQ(stickle_describe(model), nullptr);
}

TEST(Loader, SaysWhatIsWrongWithAFile) {
  ScratchFile file;
  EXPECT_EQ(loadError(file.path), "No such file or directory");
  EXPECT_EQ(loadError(LIBRARIES), "it is not a regular file");
  std::ofstream(file.path) << "text";
  EXPECT_EQ(loadError(file.path), "it is not a compiled model; `stickle compile` makes one");
  EXPECT_EQ(loadError(LIBRARIES "/libtest-foreign.so"),
            "it is a library, but not a model compiled by Stickle");
  EXPECT_EQ(loadError(LIBRARIES "/libtest-version2.so"),
            "its format has version 2, but this runtime reads up to version 1; upgrade Stickle");

  file.replaceWith(kScaleLibrary);
  for (int bytes : {5000, 100, 10}) {
    fs::resize_file(file.path, bytes);
    EXPECT_EQ(loadError(file.path), "the file is truncated or damaged") << bytes;
  }

  file.replaceWith(kScaleLibrary);
  std::fstream(file.path).seekp(18) << "\xf3\xf3"; // e_machine
  EXPECT_TRUE(loadError(file.path, STICKLE_ERROR_MACHINE)
                  .starts_with("it was compiled for another architecture"));
}

TEST(Loader, KnowsAReplacedFileFromTheOldOne) {
  ScratchFile file;
  file.replaceWith(kScaleLibrary);
  Model old = loadModel(3, file.path.c_str());
  file.replaceWith(LIBRARIES "/libtest-version1.so");
  EXPECT_EQ(stickle_describe(loadModel(3, file.path.c_str()).get())->input_count, 1);
  EXPECT_TRUE(Sample(2, 3).runsCorrectly(old));
}

TEST(Loader, RunsFormatVersion1) {
  Model model = loadModel(3, LIBRARIES "/libtest-version1.so");
  const stickle_model_info *info = stickle_describe(model.get());
  EXPECT_STREQ(info->outputs[0].name, "y");
  EXPECT_EQ(info->outputs[0].type, STICKLE_INT32);
  EXPECT_STREQ(info->json, "{}");

  int32_t value = 41;
  stickle_tensor x{&value, sizeof value, STICKLE_INT32}, y{};
  stickle_run_details details{.size = sizeof details};
  ASSERT_EQ(stickle_run(model.get(), &x, 1, &y, 1, &details), STICKLE_OK);
  EXPECT_EQ(*static_cast<int32_t *>(y.data), 42);
  EXPECT_EQ(details.saturated, 5);
  free(y.data);
}

} // namespace
