# Compiles through ccache, if it is installed, such that every checkout and build folder shares its
# objects. So `pip install` after `make build` compiles little.
find_program(CCACHE ccache)
if(CCACHE)
  # Without this sloppiness ccache declines every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_PCH_EXTSUM=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

# A precompiled header holds absolute paths, so ccache is given a checksum to know it by instead.
# That is enough for a header that includes nothing of ours.
function(stickle_precompile_header target header)
  target_precompile_headers(${target} PRIVATE <${header}>)
  # CMake's default also names the header's source, by a path that ccache leaves absolute.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE> PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/${header} checksum)
  file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum
       CONTENT "${checksum} ${LLVM_PACKAGE_VERSION}\n")
endfunction()
