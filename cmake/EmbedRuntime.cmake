# Builds, for each architecture, what a model's code is linked with, and packs it into the compiler:
# the runtime as one object for the baseline CPU, and stand-ins for the C libraries.
function(stickle_embed_runtime target)
  find_package(Python COMPONENTS Interpreter REQUIRED)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  set(stub_script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/make_stub_libraries.py)
  file(MAKE_DIRECTORY ${folder})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       ${PROJECT_SOURCE_DIR}/runtime/model/*.cpp ${PROJECT_SOURCE_DIR}/runtime/zdnn/*.cpp
       ${PROJECT_SOURCE_DIR}/runtime/onnx_mlir/*.cpp ${PROJECT_SOURCE_DIR}/runtime/text/*.cpp
       ${PROJECT_SOURCE_DIR}/runtime/numeric/*.cpp)
  set(flags -std=c++20 -O2 -Wall -Wextra -Wno-missing-field-initializers -fPIC -fno-exceptions
            -fno-rtti -fno-threadsafe-statics -fvisibility=hidden -ffunction-sections
            -fdata-sections -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/lib/nnpa/include)
  # The default would call into libgcc.
  set(aarch64_flags -mno-outline-atomics)

  set(members)
  foreach(architecture IN ITEMS x86_64 aarch64 s390x)
    set(objects)
    foreach(source IN LISTS sources)
      string(MAKE_C_IDENTIFIER ${source} name)
      set(object ${folder}/${architecture}.${name}.o)
      add_custom_command(
        OUTPUT ${object}
        COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CXX_COMPILER}
                --target=${architecture}-linux-gnu ${flags} ${${architecture}_flags}
                -MD -MF ${object}.d -c ${PROJECT_SOURCE_DIR}/${source} -o ${object}
        DEPENDS ${PROJECT_SOURCE_DIR}/${source}
        DEPFILE ${object}.d)
      list(APPEND objects ${object})
    endforeach()
    set(runtime ${folder}/${architecture}.runtime.o)
    add_custom_command(
      OUTPUT ${runtime}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/ld.lld -r ${objects} -o ${runtime}
      DEPENDS ${objects})

    set(stubs m pthread dl c)
    list(TRANSFORM stubs REPLACE ".+" "${folder}/${architecture}.lib\\0.so")
    add_custom_command(
      OUTPUT ${stubs}
      COMMAND Python::Interpreter ${stub_script} ${architecture} ${CMAKE_C_COMPILER}
              ${LLVM_TOOLS_BINARY_DIR}
      WORKING_DIRECTORY ${folder}
      DEPENDS ${stub_script})
    list(APPEND members ${runtime} ${stubs})
  endforeach()

  add_custom_command(
    OUTPUT ${folder}/embedded.o
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-ar rcsD runtime.a ${members}
    COMMAND ${CMAKE_C_COMPILER} -c ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RuntimeArchive.s -o embedded.o
    WORKING_DIRECTORY ${folder}
    DEPENDS ${members} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RuntimeArchive.s)
  target_sources(${target} PRIVATE ${folder}/embedded.o)
endfunction()
