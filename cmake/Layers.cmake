# stickle_layer(FOLDER [DEPENDS folder...] [LINKS library...] [TABLEGEN stem...])
#
# Makes the library `stickle-FOLDER` from all of a folder of src/. TABLEGEN lists what to generate
# from the folder's Ops.td: Dialect, Enums, Attributes or Ops. A stem such as attention/Ops is
# generated from a subfolder's Ops.td.

# Every layer shares this target's flags and its precompiled header.
file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(stickle-precompiled STATIC ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp)
target_include_directories(stickle-precompiled PUBLIC .)
target_include_directories(stickle-precompiled SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}
                           ${STICKLE_MLIR_INCLUDE_DIRS})
target_compile_options(stickle-precompiled PUBLIC "SHELL:-Xclang -fno-pch-timestamp")
target_link_libraries(stickle-precompiled PUBLIC MlirLibraries ZdnnHeaders)
stickle_precompile_header(stickle-precompiled Precompiled.h)

function(stickle_tablegen target folder stem)
  cmake_path(GET folder FILENAME dialect)
  set(Dialect dialect -dialect=${dialect})
  set(Enums enum)
  set(Attributes attrdef -attrdefs-dialect=${dialect})
  set(Ops op)
  cmake_path(GET stem FILENAME kind)
  cmake_path(REPLACE_FILENAME stem Ops.td OUTPUT_VARIABLE source)
  list(POP_FRONT ${kind} generator)
  list(TRANSFORM STICKLE_MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  set(actions decls defs)
  set(extensions h cpp)
  foreach(action extension IN ZIP_LISTS actions extensions)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${stem}.${extension}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${STICKLE_MLIR_TBLGEN} -gen-${generator}-${action} ${${kind}}
              -I ${CMAKE_CURRENT_SOURCE_DIR} ${includes} --write-if-changed
              ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${source} -o ${output} -d ${output}.d
      DEPENDS ${folder}/${source}
      DEPFILE ${output}.d)
    target_sources(${target} PRIVATE ${output})
  endforeach()
endfunction()

function(stickle_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "DEPENDS;LINKS;TABLEGEN")
  string(REPLACE / - target stickle-${folder})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  add_library(${target} STATIC ${files})
  target_link_libraries(${target} PUBLIC stickle-precompiled ${layer_LINKS})
  target_precompile_headers(${target} REUSE_FROM stickle-precompiled)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  foreach(stem IN LISTS layer_TABLEGEN)
    stickle_tablegen(${target} ${folder} ${stem})
  endforeach()

  set(visible ${folder})
  foreach(dependency IN LISTS layer_DEPENDS)
    string(REPLACE / - library stickle-${dependency})
    target_link_libraries(${target} PUBLIC ${library})
    get_target_property(inherited ${library} VISIBLE_FOLDERS)
    list(APPEND visible ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  set_target_properties(${target} PROPERTIES VISIBLE_FOLDERS "${visible}")

  stickle_check_includes(${target} ${CMAKE_CURRENT_SOURCE_DIR} ${folder} "${visible}")
endfunction()
