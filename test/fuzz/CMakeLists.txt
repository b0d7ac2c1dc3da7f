# libFuzzer targets, which test/python/fuzzing seeds and runs. Each compiles the code under test
# again with sanitizers, and takes the rest from the ordinary build.
function(add_fuzzer name)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE ${sanitizers})
  target_link_options(${name} PRIVATE ${sanitizers})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

function(add_compiler_fuzzer name)
  add_fuzzer(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE stickle-driver)
  # LLVM's headers must not see the sanitizer, since LLVM's libraries did not. The compiler's
  # precompiled header, which clang would refuse for that very difference, keeps it from them.
  target_precompile_headers(${name} REUSE_FROM stickle-precompiled)
  target_compile_options(${name} PRIVATE "SHELL:-Xclang -fno-validate-pch")
endfunction()

file(GLOB readers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/tensorio/*.cpp)
add_fuzzer(tensor-file-fuzzer TensorFileFuzzer.cpp ${readers})
target_link_libraries(tensor-file-fuzzer PRIVATE stickle-support PkgConfig::libzip)

set(src ${PROJECT_SOURCE_DIR}/src)
add_compiler_fuzzer(placement-fuzzer PlacementFuzzer.cpp ${src}/nnpa/place/Rules.cpp)

# The mutator is no part of what is measured.
add_library(model-mutator OBJECT ModelMutator.cpp)
add_compiler_fuzzer(onnx-reader-fuzzer ModelFuzzer.cpp ${src}/import/onnx/file/Reader.cpp)
target_link_libraries(onnx-reader-fuzzer PRIVATE model-mutator)

# These take minutes to build, so only `make fuzz` and `make test-all` do.
file(GLOB forest CONFIGURE_DEPENDS ${src}/import/forest/*.cpp)
file(GLOB boosters CONFIGURE_DEPENDS ${src}/import/boosters/*.cpp)
add_compiler_fuzzer(booster-fuzzer EXCLUDE_FROM_ALL ModelFuzzer.cpp ${boosters} ${forest})
file(GLOB_RECURSE importer CONFIGURE_DEPENDS ${src}/import/onnx/*.cpp ${src}/size/*.cpp)
add_compiler_fuzzer(onnx-importer-fuzzer EXCLUDE_FROM_ALL ModelFuzzer.cpp ${importer} ${forest})
target_link_libraries(onnx-importer-fuzzer PRIVATE model-mutator)
set_target_properties(booster-fuzzer onnx-importer-fuzzer PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
