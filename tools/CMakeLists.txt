find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
# libzip's own CMake package insists on its command-line tools being installed.
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

add_executable(stickle
  stickle/Bench.cpp
  stickle/Compile.cpp
  stickle/Description.cpp
  stickle/Elements.cpp
  stickle/ElfFile.cpp
  stickle/Files.cpp
  stickle/Inputs.cpp
  stickle/Main.cpp
  stickle/Model.cpp
  stickle/Npy.cpp
  stickle/Npz.cpp
  stickle/OnnxMlir.cpp
  stickle/OnnxMlirConfiguration.cpp
  stickle/OnnxMlirFlags.cpp
  stickle/Run.cpp
  stickle/TemporaryFolder.cpp
  stickle/Tensor.cpp
  stickle/Terminal.cpp
  stickle/TestData.cpp
  stickle/check/Check.cpp
  stickle/check/Estimate.cpp
  stickle/check/Fault.cpp
  stickle/check/HtmlReport.cpp
  stickle/check/JsonReport.cpp
  stickle/check/Outcome.cpp
  stickle/check/PlacementFile.cpp
  stickle/check/Plan.cpp
  stickle/check/ProbedModel.cpp
  stickle/check/Repair.cpp
  stickle/check/Report.cpp
  stickle/check/Samples.cpp
  stickle/check/Search.cpp
  stickle/check/Sketch.cpp
  stickle/check/TextReport.cpp
  stickle/check/Wording.cpp
  ${PROJECT_SOURCE_DIR}/runtime/model/AvailableCores.cpp)
target_include_directories(stickle PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(stickle PRIVATE StickleLoader ZdnnHeaders CLI11::CLI11 nlohmann_json::nlohmann_json
                                      PkgConfig::libzip)
# Optimizing the argument parsers would double their build time, to save microseconds.
set_source_files_properties(
  stickle/Main.cpp stickle/OnnxMlir.cpp stickle/OnnxMlirConfiguration.cpp stickle/OnnxMlirFlags.cpp
  PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS STICKLE_VERSION="${PROJECT_VERSION}")

if(STICKLE_BUILD_COMPILER)
  target_link_libraries(stickle PRIVATE stickle-driver)
  add_executable(stickle-opt stickle-opt/Main.cpp)
  target_link_libraries(stickle-opt PRIVATE stickle-driver)
else()
  target_sources(stickle PRIVATE stickle/WithoutCompiler.cpp)
endif()
