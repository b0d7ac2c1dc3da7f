# The architectures that the compiler can write libraries for: those that LLVM has a back end for,
# and whose C library is here to build the runtime against. Sets STICKLE_ARCHITECTURES, and Clang's
# flags for each as STICKLE_FLAGS_<architecture>.

function(stickle_find_architecture architecture back_end)
  find_path(STICKLE_SYSROOT_${architecture} usr/include/stdio.h NO_DEFAULT_PATH
            PATHS ${LLVM_INSTALL_PREFIX}/${architecture}-conda-linux-gnu/sysroot
            DOC "A root with glibc for ${architecture}, unless Clang finds one itself")
  set(flags --target=${architecture}-linux-gnu)
  if(architecture STREQUAL CMAKE_SYSTEM_PROCESSOR)
    set(flags)
  elseif(STICKLE_SYSROOT_${architecture})
    # The runtime takes only templates from the C++ library, so this machine's headers serve.
    set(headers ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
    list(FILTER headers INCLUDE REGEX "/c\\+\\+")
    list(TRANSFORM headers PREPEND -stdlib++-isystem)
    list(APPEND flags --sysroot=${STICKLE_SYSROOT_${architecture}} ${headers})
  endif()

  execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++20 -include span -include memory
                          -fsyntax-only -xc++ /dev/null
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(NOT back_end IN_LIST LLVM_TARGETS_TO_BUILD)
    set(reason "LLVM was built without ${back_end}")
  elseif(architecture STREQUAL s390x AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 21)
    set(reason "Clang has _Float16 for it only from version 21")
  elseif(failed)
    set(reason "Clang finds no glibc for it that suits the C++20 headers; see docs/installing.md")
  else()
    set(STICKLE_ARCHITECTURES ${STICKLE_ARCHITECTURES} ${architecture} PARENT_SCOPE)
    set(STICKLE_FLAGS_${architecture} ${flags} PARENT_SCOPE)
    return()
  endif()
  # Constants are evaluated on the machine that compiles.
  if(architecture STREQUAL CMAKE_SYSTEM_PROCESSOR)
    message(FATAL_ERROR "Stickle must compile for this machine, ${architecture}, but ${reason}.")
  endif()
  message(WARNING "This build will not compile for ${architecture}: ${reason}.")
endfunction()

stickle_find_architecture(x86_64 X86)
stickle_find_architecture(aarch64 AArch64)
stickle_find_architecture(s390x SystemZ)
