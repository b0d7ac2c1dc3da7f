file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(compiler-test ${sources})
target_link_libraries(compiler-test PRIVATE stickle-driver GTest::gtest_main)
target_precompile_headers(compiler-test REUSE_FROM stickle-precompiled)
add_test(NAME compiler COMMAND compiler-test)
# The precompiled header was built with -fPIC, and an executable would get -fPIE.
set_target_properties(compiler-test PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(compiler-test PRIVATE -fPIC)
