# libzdnn-sim.so, for this machine and for s390x.
# Asking for version 3.4 would turn down 5, which works too.
find_package(Eigen3 REQUIRED NO_MODULE)

# Whole models run here, so every kind of build optimizes it.
add_library(SimulatorOptions INTERFACE)
target_link_libraries(SimulatorOptions INTERFACE ZdnnHeaders Eigen3::Eigen)
target_compile_options(SimulatorOptions INTERFACE -O2 -fno-math-errno)
target_compile_definitions(SimulatorOptions INTERFACE EIGEN_NO_DEBUG EIGEN_MPL2_ONLY)

function(add_simulator target)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/zdnn.map)
  add_library(${target} SHARED
    Contraction.cpp Descriptors.cpp Elementwise.cpp Kernels.cpp Machine.cpp MatMul.cpp
    Operation.cpp QuantizedMatMul.cpp Recurrent.cpp Reductions.cpp Release.cpp Status.cpp
    Sticks.cpp Tensors.cpp Transforms.cpp UserData.cpp Windows.cpp)
  target_link_libraries(${target} PUBLIC ZdnnHeaders PRIVATE SimulatorOptions)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME zdnn-sim LINK_DEPENDS ${exports})
endfunction()

add_simulator(zdnn-sim)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(SimulatorAvx2 STATIC Kernels.cpp)
  target_link_libraries(SimulatorAvx2 PRIVATE SimulatorOptions)
  target_compile_definitions(SimulatorAvx2 PRIVATE STICKLE_SIM_AVX2)
  target_compile_options(SimulatorAvx2 PRIVATE -mavx2 -mfma)
  # An archive is linked after the objects, so of an inline function that both hold, the linker
  # keeps the copy that every CPU runs.
  target_link_libraries(zdnn-sim PRIVATE SimulatorAvx2)
endif()

# Unlike the runtime, this needs a C++ library for s390x, which a bare root does not have.
if(s390x IN_LIST STICKLE_ARCHITECTURES AND NOT STICKLE_SYSROOT_s390x)
  add_library(CrossS390x INTERFACE)
  target_compile_options(CrossS390x INTERFACE --target=s390x-linux-gnu -march=z13)
  target_link_options(CrossS390x INTERFACE --target=s390x-linux-gnu)

  add_simulator(zdnn-sim-s390x)
  target_link_libraries(zdnn-sim-s390x PUBLIC CrossS390x)
  set_target_properties(zdnn-sim-s390x PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/s390x
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
endif()
