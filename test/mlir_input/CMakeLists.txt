add_executable(print-mlir-ops PrintSupport.cpp)
target_link_libraries(print-mlir-ops PRIVATE stickle-driver)
