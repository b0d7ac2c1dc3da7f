# Builds whatever is loaded into other people's processes against an old glibc, with a C++ library of
# its own inside. STICKLE_OLD_GLIBC is a conda environment that has both; `make wheel` makes it.
set(triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
file(GLOB gcc_folder ${STICKLE_OLD_GLIBC}/lib/gcc/${triple}/*)
set(roots --sysroot=${STICKLE_OLD_GLIBC}/${triple}/sysroot --gcc-install-dir=${gcc_folder})

foreach(target IN ITEMS StickleLoader StickleNative nanobind-static zdnn-sim SimulatorAvx2)
  if(TARGET ${target})
    # Debian's Python keeps a part of its headers in /usr/include.
    target_compile_options(${target} PRIVATE ${roots} -idirafter/usr/include)
    target_link_options(${target} PRIVATE ${roots} -pthread -static-libstdc++
                        LINKER:--exclude-libs,ALL LINKER:--as-needed)
  endif()
endforeach()
