# Libraries that need no LLVM, so that a serving process or a build without the compiler has them.

# zdnn.h, and the facts about the accelerator that the compiler, runtime and simulator share.
add_library(ZdnnHeaders INTERFACE)
target_include_directories(ZdnnHeaders INTERFACE ${PROJECT_SOURCE_DIR} nnpa/include)

find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
# libzip's own CMake package insists on its command-line tools being installed.
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)

# Makes `stickle-NAME` from the folder lib/NAME. It may include runtime/, lib/nnpa and the folders
# that DEPENDS lists; anything else of ours, such as tools/ or src/, fails the build.
function(stickle_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" "DEPENDS;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(stickle-${name} STATIC ${sources})
  target_include_directories(stickle-${name} PUBLIC ${PROJECT_SOURCE_DIR})
  list(TRANSFORM library_DEPENDS PREPEND stickle- OUTPUT_VARIABLE targets)
  target_link_libraries(stickle-${name} PUBLIC ${targets} PRIVATE ${library_LINKS})
  set(visible ${name} nnpa ${library_DEPENDS})
  list(TRANSFORM visible PREPEND lib/)
  stickle_check_includes(stickle-${name} ${PROJECT_SOURCE_DIR} lib/${name} "${visible};runtime")
endfunction()

stickle_library(support)
stickle_library(tensorio DEPENDS support LINKS PkgConfig::libzip)
stickle_library(session DEPENDS support tensorio LINKS StickleLoader nlohmann_json::nlohmann_json)
stickle_library(check DEPENDS support tensorio session LINKS ZdnnHeaders nlohmann_json::nlohmann_json)
stickle_check_includes(stickle-check ${PROJECT_SOURCE_DIR} lib/nnpa "lib/nnpa;runtime")
