find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(StickleNative NOMINSIZE NB_SUPPRESS_WARNINGS Native.cpp Strings.cpp)
target_link_libraries(StickleNative PRIVATE StickleLoader Python::NumPy ${CMAKE_DL_LIBS})
target_compile_definitions(StickleNative PRIVATE STICKLE_VERSION="${PROJECT_VERSION}")
# Every call of a small model passes through this code, so it is optimized in any build.
target_compile_options(StickleNative PRIVATE -O2)
target_compile_options(nanobind-static PRIVATE -O2)
set_target_properties(StickleNative PROPERTIES OUTPUT_NAME _native)
if(NOT SKBUILD)
  # Built into the source tree, the package imports from there without being installed.
  set_target_properties(StickleNative PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/stickle)
endif()
