# Builds against an installed Stickle: cmake -S examples/c -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.16)
project(StickleExamples C CXX)
find_package(Stickle 0.1 REQUIRED)

add_executable(score score.c)
target_link_libraries(score PRIVATE Stickle::stickle)

add_executable(strings strings.c)
target_link_libraries(strings PRIVATE Stickle::stickle)

add_executable(stream stream.c)
target_link_libraries(stream PRIVATE Stickle::stickle)

add_executable(describe describe.cpp)
target_link_libraries(describe PRIVATE Stickle::stickle)
