add_executable(print-onnx-operators PrintOperators.cpp)
target_link_libraries(print-onnx-operators PRIVATE stickle-driver)
