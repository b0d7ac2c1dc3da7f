find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(stickle
  stickle/Bench.cpp
  stickle/Check.cpp
  stickle/Comparison.cpp
  stickle/Compile.cpp
  stickle/Conversation.cpp
  stickle/Description.cpp
  stickle/Jar.cpp
  stickle/Main.cpp
  stickle/OnnxMlir.cpp
  stickle/OnnxMlirConfiguration.cpp
  stickle/OnnxMlirFlags.cpp
  stickle/OnnxMlirNames.cpp
  stickle/Run.cpp
  stickle/Terminal.cpp
  ${PROJECT_SOURCE_DIR}/runtime/model/AvailableCores.cpp)
target_include_directories(stickle PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(stickle PRIVATE stickle-check StickleLoader CLI11::CLI11
                                      nlohmann_json::nlohmann_json PkgConfig::libzip)
# Optimizing the argument parsers would double their build time, to save microseconds.
set_source_files_properties(
  stickle/Main.cpp stickle/OnnxMlir.cpp stickle/OnnxMlirConfiguration.cpp stickle/OnnxMlirFlags.cpp
  PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS STICKLE_VERSION="${PROJECT_VERSION}")

if(STICKLE_BUILD_COMPILER)
  target_sources(stickle PRIVATE stickle/ParserGuard.cpp)
  target_link_libraries(stickle PRIVATE stickle-driver stickle-jar)
  add_executable(stickle-opt stickle-opt/Main.cpp)
  target_link_libraries(stickle-opt PRIVATE stickle-driver)
else()
  target_sources(stickle PRIVATE stickle/WithoutCompiler.cpp)
endif()
