# Runs while a wheel is installed. Copies the libraries that `executable` needs, along with the
# licences that Debian keeps for them.
#
# glibc and GCC's libraries are the system's, unless `carry_glibc` is set. They then go to a folder
# of their own, for python/_stickle_command.py to use on a machine whose glibc is older.
set(package ${CMAKE_INSTALL_PREFIX}/stickle)

function(bundle library folder)
  get_filename_component(name ${library} NAME)
  file(REAL_PATH ${library} contents)
  file(INSTALL ${contents} DESTINATION ${folder} RENAME ${name} USE_SOURCE_PERMISSIONS)

  get_filename_component(real_name ${contents} NAME)
  execute_process(COMMAND dpkg-query --search */${real_name} OUTPUT_VARIABLE owners ERROR_QUIET)
  # Cross-compilers' packages have files of the same names.
  if(owners MATCHES "(^|\n)([^:,\n]+)(:[a-z0-9]+)?: (/usr)?/lib/[^\n]*")
    file(REAL_PATH /usr/share/doc/${CMAKE_MATCH_2}/copyright licence)
    if(EXISTS ${licence})
      file(INSTALL ${licence} DESTINATION ${package}/licenses RENAME ${name}.txt)
    endif()
  endif()
endfunction()

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${executable} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^libstickle\\.so")
# GCC's libraries from elsewhere, as from conda, may be newer than the system's, and so come along.
set(basic "^(/usr)?/lib.*/(ld[-6][^/]*|lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|util)\\.so[.0-9]*)$")
set(basic_libraries ${libraries})
list(FILTER basic_libraries INCLUDE REGEX ${basic})
list(FILTER libraries EXCLUDE REGEX ${basic})
foreach(library IN LISTS libraries)
  bundle(${library} ${package}/lib)
endforeach()

if(carry_glibc)
  # Models and zDNN name these too, and the parts of two releases of glibc do not mix.
  set(libc ${basic_libraries})
  list(FILTER libc INCLUDE REGEX "/libc\\.so")
  cmake_path(GET libc PARENT_PATH home)
  foreach(part IN ITEMS libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1)
    list(APPEND basic_libraries ${home}/${part})
  endforeach()

  execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE glibc COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "[0-9]+\\.[0-9]+" version ${glibc})
  foreach(library IN LISTS basic_libraries)
    bundle(${library} ${package}/lib/glibc-${version})
  endforeach()
endif()
