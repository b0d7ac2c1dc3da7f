# Makes the build of `target` fail if a file under root/folder includes one under root that lies in
# none of the `visible` folders. The build runs this same file as a script to find out.
function(stickle_check_includes target root folder visible)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${root}/${folder}/*.cpp ${root}/${folder}/*.h)
  string(REPLACE / - stamp ${folder}.includes-checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DFOLDER=${folder} "-DVISIBLE=${visible}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${stamp})
endfunction()

if(NOT CMAKE_SCRIPT_MODE_FILE)
  return()
endif()

list(JOIN VISIBLE "|" allowed)
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${FOLDER}/*.cpp ${ROOT}/${FOLDER}/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${ROOT}/${file} lines REGEX "^#include [\"<].*/")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^#include .([^\">]*).*" "\\1" header "${line}")
    cmake_path(GET header PARENT_PATH home)
    if(header MATCHES "[.][.]/" OR
       (IS_DIRECTORY ${ROOT}/${home} AND NOT header MATCHES "^(${allowed})/"))
      message(SEND_ERROR "${file} includes ${header}, but ${FOLDER} does not depend on that "
                         "folder; see src/CMakeLists.txt and lib/CMakeLists.txt")
    endif()
  endforeach()
endforeach()
