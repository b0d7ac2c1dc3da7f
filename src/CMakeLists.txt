# Generates STEM.h.inc and STEM.cpp.inc beside the build's copy of FILE, e.g. with `op` for ops.
function(stickle_tablegen file stem generator)
  cmake_path(GET file PARENT_PATH folder)
  set(generated ${generated_sources})
  foreach(part IN ITEMS "decls;h" "defs;cpp")
    list(GET part 0 action)
    list(GET part 1 extension)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${stem}.${extension}.inc)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen -gen-${generator}-${action} ${ARGN}
              -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${LLVM_INCLUDE_DIRS} --write-if-changed
              ${CMAKE_CURRENT_SOURCE_DIR}/${file} -o ${output} -d ${output}.d
      DEPENDS ${file}
      DEPFILE ${output}.d)
    list(APPEND generated ${output})
  endforeach()
  set(generated_sources ${generated} PARENT_SCOPE)
endfunction()

stickle_tablegen(cpu/Ops.td Dialect dialect -dialect=cpu)
stickle_tablegen(cpu/Ops.td Ops op)
stickle_tablegen(nn/Ops.td Dialect dialect -dialect=nn)
stickle_tablegen(nn/Ops.td Enums enum)
stickle_tablegen(nn/Ops.td Attributes attrdef -attrdefs-dialect=nn)
stickle_tablegen(nn/Ops.td Ops op)
stickle_tablegen(nnpa/zhigh/Ops.td Dialect dialect -dialect=zhigh)
stickle_tablegen(nnpa/zhigh/Ops.td Attributes attrdef -attrdefs-dialect=zhigh)
stickle_tablegen(nnpa/zhigh/Ops.td Ops op)
stickle_tablegen(nnpa/zlow/Ops.td Dialect dialect -dialect=zlow)
stickle_tablegen(nnpa/zlow/Ops.td Ops op)

configure_file(driver/Version.h.in driver/Version.h)

find_package(OpenSSL REQUIRED COMPONENTS Crypto)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stickle-compiler STATIC ${sources} ${generated_sources})
target_include_directories(stickle-compiler PUBLIC . ${PROJECT_SOURCE_DIR}
                           ${PROJECT_SOURCE_DIR}/simulator/include)
target_include_directories(stickle-compiler SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}
                           ${LLVM_INCLUDE_DIRS})
target_compile_options(stickle-compiler PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
stickle_precompile_header(stickle-compiler Precompiled.h)
target_link_libraries(stickle-compiler PUBLIC MLIR LLVM lldELF lldCommon StickleLoader
                      OpenSSL::Crypto)

include(${PROJECT_SOURCE_DIR}/cmake/EmbedRuntime.cmake)
stickle_embed_runtime(stickle-compiler)
