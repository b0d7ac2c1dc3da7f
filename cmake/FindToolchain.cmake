# Finds MLIR 22 with its LLVM and lld: the one at MLIR_DIR, or else that of `llvm-config-22`.
# Defines the target MlirLibraries, and the paths of the tools that the build runs.
set(mlir_folder ${MLIR_DIR})
if(NOT MLIR_DIR)
  find_program(LLVM_CONFIG llvm-config-22 REQUIRED)
  execute_process(COMMAND ${LLVM_CONFIG} --cmakedir OUTPUT_VARIABLE llvm_folder
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(REPLACE_FILENAME llvm_folder mlir OUTPUT_VARIABLE mlir_folder)
endif()
find_package(MLIR 22.1 REQUIRED CONFIG PATHS ${mlir_folder} NO_DEFAULT_PATH)
find_package(LLD 22.1 REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

set(tool_folders ${LLVM_TOOLS_BINARY_DIR} ${MLIR_INSTALL_PREFIX}/bin ${LLD_INSTALL_PREFIX}/bin)
foreach(tool IN ITEMS ld.lld llvm-ar llvm-nm mlir-tblgen)
  string(MAKE_C_IDENTIFIER ${tool} name)
  string(TOUPPER STICKLE_${name} variable)
  find_program(${variable} ${tool} HINTS ${tool_folders} REQUIRED)
endforeach()
# Where the tests find FileCheck and the like.
file(CREATE_LINK ${LLVM_TOOLS_BINARY_DIR} ${PROJECT_BINARY_DIR}/llvm-tools SYMBOLIC)

add_link_options(--ld-path=${STICKLE_LD_LLD})

set(STICKLE_MLIR_INCLUDE_DIRS ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
list(REMOVE_DUPLICATES STICKLE_MLIR_INCLUDE_DIRS)
add_library(MlirLibraries INTERFACE)
# A second copy of LLVM, beside the one that MLIR and lld use, would abort as it starts.
if(TARGET MLIR AND LLVM_LINK_LLVM_DYLIB)
  target_link_libraries(MlirLibraries INTERFACE MLIR)
else()
  get_property(mlir_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
  list(FILTER mlir_libraries INCLUDE REGEX "^MLIR")
  list(FILTER mlir_libraries EXCLUDE REGEX "^MLIR-C$|CAPI|ExecutionEngine|Runner|Test")
  target_link_libraries(MlirLibraries INTERFACE ${mlir_libraries})
endif()
if(LLVM_LINK_LLVM_DYLIB)
  target_link_libraries(MlirLibraries INTERFACE LLVM)
else()
  llvm_map_components_to_libnames(llvm_libraries ${LLVM_TARGETS_TO_BUILD} object passes)
  target_link_libraries(MlirLibraries INTERFACE ${llvm_libraries})
endif()
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(MlirLibraries INTERFACE -fno-rtti)
endif()
