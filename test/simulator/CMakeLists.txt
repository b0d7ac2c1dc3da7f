add_executable(simulator-test
  ElementwiseTest.cpp Fixture.cpp MachineTest.cpp MatMulTest.cpp RecordedTest.cpp
  RecurrentTest.cpp ReductionTest.cpp TransformTest.cpp WindowTest.cpp)
target_link_libraries(simulator-test PRIVATE zdnn-sim GTest::gtest_main)
target_compile_definitions(simulator-test PRIVATE
  CHECK_C_COMMAND="'${CMAKE_C_COMPILER}' '-I${PROJECT_SOURCE_DIR}/lib/nnpa/include' -fsyntax-only -xc -")
# Optimizing GoogleTest's macros takes far longer than running them.
target_compile_options(simulator-test PRIVATE -O0)
add_test(NAME simulator COMMAND simulator-test)

add_executable(zdnn-dense-layer dense_layer.c)
target_link_libraries(zdnn-dense-layer PRIVATE zdnn-sim)
add_test(NAME simulator-from-c COMMAND zdnn-dense-layer)

# Emulated runs come with the cross build. Sanitize with STICKLE_BUILD_COMPILER=OFF, which has neither.
if(TARGET zdnn-sim-s390x)
  add_executable(zdnn-dense-layer-s390x dense_layer.c)
  target_link_libraries(zdnn-dense-layer-s390x PRIVATE zdnn-sim-s390x)
  set_target_properties(zdnn-dense-layer-s390x PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME simulator-on-s390x
    COMMAND qemu-s390x -L /usr/s390x-linux-gnu $<TARGET_FILE:zdnn-dense-layer-s390x>)

  if(TARGET SimulatorAvx2)
    add_test(NAME simulator-without-avx2
      COMMAND qemu-x86_64 -cpu qemu64 $<TARGET_FILE:simulator-test>
              --gtest_filter=Elementwise.Transcendentals:Softmax.*:Machine.EachThread*)
  endif()
endif()
