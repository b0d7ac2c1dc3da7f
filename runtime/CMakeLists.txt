# libstickle, the C API. What goes inside a model library, model/, numeric/, onnx_mlir/, text/ and
# zdnn/, is built per target architecture along with the compiler, and so is jni/.
add_library(StickleLoader SHARED loader/Api.cpp loader/LibraryFile.cpp loader/Load.cpp
                                 loader/SavedSession.cpp loader/Sessions.cpp)
set_target_properties(StickleLoader PROPERTIES OUTPUT_NAME stickle SOVERSION 1
                                               CXX_VISIBILITY_PRESET hidden)
target_include_directories(StickleLoader PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                                $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_options(StickleLoader PRIVATE -O2)
target_link_libraries(StickleLoader PRIVATE ${CMAKE_DL_LIBS})
target_link_options(StickleLoader PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/loader/exports.map")
