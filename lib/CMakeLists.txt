# Libraries that need no LLVM, so that a serving process or a build without the compiler has them.

# zdnn.h, and the facts about the accelerator that the compiler, runtime and simulator share.
add_library(ZdnnHeaders INTERFACE)
target_include_directories(ZdnnHeaders INTERFACE ${PROJECT_SOURCE_DIR} nnpa/include)
