# What `cmake --install` and a wheel hold. Both are bin/, lib/ and include/ under one folder, which
# can be moved; in a wheel, that folder is the Python package.
if(SKBUILD)
  set(root stickle/)
endif()

install(TARGETS stickle DESTINATION ${root}bin)
install(TARGETS zdnn-sim DESTINATION ${root}lib)
install(DIRECTORY runtime/include/ lib/nnpa/include/ DESTINATION ${root}include)

if(SKBUILD)
  set_target_properties(StickleNative PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS StickleNative DESTINATION stickle)
  install(TARGETS StickleLoader LIBRARY DESTINATION stickle/lib NAMELINK_SKIP)
  install(FILES python/PyRuntime.py python/_stickle_command.py DESTINATION .)

  # The executable brings its libraries along. Unlike a RUNPATH, an RPATH finds theirs as well.
  set_target_properties(stickle PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  target_link_options(stickle PRIVATE LINKER:--disable-new-dtags)
  install(CODE "set(executable \"$<TARGET_FILE:stickle>\")")
  install(CODE "set(carry_glibc $<BOOL:${STICKLE_OLD_GLIBC}>)")
  install(SCRIPT cmake/BundleLibraries.cmake)
else()
  set_target_properties(stickle PROPERTIES INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
  set_target_properties(StickleLoader PROPERTIES EXPORT_NAME stickle)
  install(TARGETS StickleLoader EXPORT Stickle LIBRARY DESTINATION lib INCLUDES DESTINATION include)
  install(EXPORT Stickle NAMESPACE Stickle:: FILE StickleConfig.cmake DESTINATION lib/cmake/Stickle)

  if(STICKLE_BUILD_COMPILER)
    install(DIRECTORY ${PROJECT_BINARY_DIR}/maven-repo DESTINATION share)
  endif()

  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(StickleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  configure_file(cmake/stickle.pc.in stickle.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/StickleConfigVersion.cmake DESTINATION lib/cmake/Stickle)
  install(FILES ${PROJECT_BINARY_DIR}/stickle.pc DESTINATION lib/pkgconfig)
endif()
