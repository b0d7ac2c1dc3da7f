# Runs before project(). Reads MLIR_DIR, and chooses the Clang that goes with that MLIR.
if(NOT STICKLE_BUILD_COMPILER)
  return()
endif()

if(NOT MLIR_DIR)
  set(MLIR_DIR "$ENV{MLIR_DIR}")
endif()
if(MLIR_DIR)
  get_filename_component(MLIR_DIR ${MLIR_DIR} ABSOLUTE)
  if(NOT EXISTS ${MLIR_DIR}/MLIRConfig.cmake)
    message(FATAL_ERROR "MLIR_DIR must be the folder that holds MLIRConfig.cmake, such as "
                        "PREFIX/lib/cmake/mlir. There is none in ${MLIR_DIR}.")
  endif()
  set(MLIR_DIR ${MLIR_DIR} CACHE PATH "The folder of MLIRConfig.cmake" FORCE)
  # What else was installed with this MLIR, as in a conda environment, is found first.
  get_filename_component(mlir_prefix ${MLIR_DIR}/../../.. ABSOLUTE)
  list(APPEND CMAKE_PREFIX_PATH ${mlir_prefix})
endif()

# Only Clang compiles the runtime for other CPUs, and conda and many shells set CC and CXX to GCC.
function(choose_clang language variable name)
  if(MLIR_DIR AND "$ENV{${variable}}" MATCHES clang)
    return()
  elseif(MLIR_DIR)
    find_program(CMAKE_${language}_COMPILER ${name} PATHS ${mlir_prefix}/bin NO_DEFAULT_PATH)
  endif()
  find_program(CMAKE_${language}_COMPILER NAMES ${name}-22 ${name} REQUIRED)
endfunction()

choose_clang(C CC clang)
choose_clang(CXX CXX clang++)
