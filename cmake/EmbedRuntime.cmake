include(${CMAKE_CURRENT_LIST_DIR}/CrossCompile.cmake)

# Builds, for each architecture, what a model's code is linked with, and packs it into the compiler:
# the runtime as one object for the baseline CPU, and stand-ins for the C libraries.
function(stickle_embed_runtime target)
  find_package(Python COMPONENTS Interpreter REQUIRED)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  file(MAKE_DIRECTORY ${folder})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       ${PROJECT_SOURCE_DIR}/runtime/model/*.cpp ${PROJECT_SOURCE_DIR}/runtime/zdnn/*.cpp
       ${PROJECT_SOURCE_DIR}/runtime/onnx_mlir/*.cpp ${PROJECT_SOURCE_DIR}/runtime/text/*.cpp
       ${PROJECT_SOURCE_DIR}/runtime/numeric/*.cpp)

  set(members)
  foreach(architecture IN LISTS STICKLE_ARCHITECTURES)
    stickle_cross_compile(objects ${architecture} ${folder} "${sources}")
    set(runtime ${folder}/${architecture}.runtime.o)
    add_custom_command(
      OUTPUT ${runtime}
      COMMAND ${STICKLE_LD_LLD} -r ${objects} -o ${runtime}
      DEPENDS ${objects})
    stickle_stub_libraries(stubs ${architecture} ${folder})
    list(APPEND members ${runtime} ${stubs})
  endforeach()

  add_custom_command(
    OUTPUT ${folder}/embedded.o
    COMMAND ${CMAKE_COMMAND} -E rm -f runtime.a
    COMMAND ${STICKLE_LLVM_AR} rcsD runtime.a ${members}
    COMMAND ${CMAKE_C_COMPILER} -c ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RuntimeArchive.s -o embedded.o
    WORKING_DIRECTORY ${folder}
    DEPENDS ${members} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RuntimeArchive.s)
  target_sources(${target} PRIVATE ${folder}/embedded.o)
endfunction()
