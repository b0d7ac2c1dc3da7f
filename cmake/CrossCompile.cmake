# Builds code that runs wherever a model does: on any architecture, with only glibc 2.28.

# Sets `result` to the objects, which go to `folder`. Further arguments are flags.
function(stickle_cross_compile result architecture folder sources)
  set(flags -std=c++20 -O2 -Wall -Wextra -Wno-missing-field-initializers -fPIC -fno-exceptions
            -fno-rtti -fno-threadsafe-statics -fno-stack-protector -fvisibility=hidden
            -ffunction-sections -fdata-sections -I${PROJECT_SOURCE_DIR}
            -I${PROJECT_SOURCE_DIR}/lib/nnpa/include ${ARGN})
  # The default would call into libgcc.
  set(aarch64_flags -mno-outline-atomics)
  set(objects)
  foreach(source IN LISTS sources)
    string(MAKE_C_IDENTIFIER ${source} name)
    set(object ${folder}/${architecture}.${name}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CXX_COMPILER}
              ${STICKLE_FLAGS_${architecture}} ${flags} ${${architecture}_flags}
              -MD -MF ${object}.d -c ${PROJECT_SOURCE_DIR}/${source} -o ${object}
      DEPENDS ${PROJECT_SOURCE_DIR}/${source}
      DEPFILE ${object}.d)
    list(APPEND objects ${object})
  endforeach()
  set(${result} ${objects} PARENT_SCOPE)
endfunction()

# Sets `result` to stand-ins for the C libraries, which go to `folder`.
function(stickle_stub_libraries result architecture folder)
  set(stub_script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/make_stub_libraries.py)
  set(stubs m pthread dl c)
  list(TRANSFORM stubs REPLACE ".+" "${folder}/${architecture}.lib\\0.so")
  add_custom_command(
    OUTPUT ${stubs}
    COMMAND Python::Interpreter ${stub_script} ${architecture} ${STICKLE_LLVM_NM} ${STICKLE_LD_LLD}
            ${CMAKE_C_COMPILER} ${STICKLE_FLAGS_${architecture}}
    WORKING_DIRECTORY ${folder}
    DEPENDS ${stub_script})
  set(${result} ${stubs} PARENT_SCOPE)
endfunction()
