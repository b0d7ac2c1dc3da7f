# Fails if a file under ROOT/FOLDER includes one under ROOT that lies in none of the VISIBLE folders.
list(JOIN VISIBLE "|" allowed)
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${FOLDER}/*.cpp ${ROOT}/${FOLDER}/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${ROOT}/${file} lines REGEX "^#include \".*/")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^#include \"([^\"]*)\".*" "\\1" header "${line}")
    cmake_path(GET header PARENT_PATH home)
    if(IS_DIRECTORY ${ROOT}/${home} AND NOT header MATCHES "^(${allowed})/")
      message(SEND_ERROR "${file} includes ${header}, but in src/CMakeLists.txt "
                         "${FOLDER} does not depend on that layer")
    endif()
  endforeach()
endforeach()
