# These tests put hand-written programs where generated code would be, so they need no compiler and
# run under the sanitizers.
file(GLOB runtime_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/model/*.cpp
     ${PROJECT_SOURCE_DIR}/runtime/onnx_mlir/*.cpp)
add_library(test-runtime OBJECT ${runtime_sources} ScaleProgram.cpp)
target_include_directories(test-runtime PUBLIC ${PROJECT_SOURCE_DIR})
set_target_properties(test-runtime PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_library(test-scale MODULE)
target_link_libraries(test-scale PRIVATE test-runtime)
target_link_options(test-scale PRIVATE -Wl,-Bsymbolic)
add_library(test-foreign MODULE ForeignLibrary.c)
foreach(version 1 2)
  add_library(test-version${version} MODULE Version1Library.c)
  target_compile_definitions(test-version${version} PRIVATE VERSION=${version})
  # Its functions have the same ABI as the descriptor's, but on purpose not the same types.
  target_compile_options(test-version${version} PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
endforeach()

add_executable(runtime-test AllocationTest.cpp ApiTest.cpp CoresTest.cpp HalfConversionsTest.cpp
                            ServerTest.cpp ServicesTest.cpp)
target_link_libraries(runtime-test PRIVATE test-runtime StickleLoader GTest::gtest_main)
target_compile_definitions(runtime-test PRIVATE LIBRARIES="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
# Optimizing GoogleTest's macros takes far longer than running them.
target_compile_options(runtime-test PRIVATE -O0)
add_dependencies(runtime-test test-foreign test-scale test-version1 test-version2)
add_test(NAME runtime COMMAND runtime-test)
