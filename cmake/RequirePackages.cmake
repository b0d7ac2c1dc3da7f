# Names every missing Debian package at once, before the build stumbles over the first. With an MLIR
# of the user's own, the rest may lie anywhere too, and each find_package speaks for itself.
if(MLIR_DIR OR NOT "$ENV{MLIR_DIR}" STREQUAL "")
  return()
endif()

# Notes PACKAGE as missing unless one of the files is under a system prefix.
function(require package)
  find_file(found NAMES ${ARGN} PATHS /usr /usr/local ${CMAKE_PREFIX_PATH} NO_DEFAULT_PATH NO_CACHE)
  if(NOT found)
    set(missing "${missing} ${package}" PARENT_SCOPE)
  endif()
endfunction()

require(libcli11-dev include/CLI/CLI.hpp)
require(libeigen3-dev include/eigen3/Eigen/Core)
require(libprotozero-dev include/protozero/pbf_reader.hpp)
require(libzip-dev include/zip.h)
require(nlohmann-json3-dev include/nlohmann/json.hpp)
require(pkg-config bin/pkg-config)
if(STICKLE_BUILD_TESTS)
  require(libgtest-dev include/gtest/gtest.h)
endif()
if(STICKLE_BUILD_COMPILER)
  require(clang-22 bin/clang++-22)
  require(default-jdk-headless lib/jvm/default-java/include/jni.h)
  require(liblld-22-dev lib/llvm-22/lib/liblldELF.a)
  require(libmlir-22-dev lib/llvm-22/include/mlir/IR/Operation.h)
  require(libssl-dev include/openssl/sha.h)
  require(libutf8proc-dev include/utf8proc.h)
  require(libzstd-dev include/zstd.h)
  require(lld-22 bin/ld.lld-22)
  require(llvm-22-dev lib/llvm-22/lib/cmake/llvm/LLVMConfig.cmake)
  require(mlir-22-tools lib/llvm-22/bin/mlir-tblgen)
  require(zlib1g-dev include/zlib.h)
  # The compiler carries a runtime for each architecture.
  set(architectures x86_64 aarch64 s390x)
  set(debian_names amd64 arm64 s390x)
  foreach(architecture debian_name IN ZIP_LISTS architectures debian_names)
    require(libstdc++-12-dev-${debian_name}-cross ${architecture}-linux-gnu/include/c++
            include/${architecture}-linux-gnu/c++)
  endforeach()
endif()

if(missing)
  message(FATAL_ERROR "Stickle needs system packages that are not installed. On Debian 12, run\n"
                      "  sudo apt-get install${missing}\n"
                      "On another Linux, set MLIR_DIR; see docs/installing.md.\n")
endif()
