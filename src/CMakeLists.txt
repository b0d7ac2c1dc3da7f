# The compiler's layers, from the bottom up. Each is a folder and a library, and the build fails if
# it includes a header from a layer that it does not depend on.
include(${PROJECT_SOURCE_DIR}/cmake/Layers.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/EmbedRuntime.cmake)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
include_directories(SYSTEM ${UTF8PROC_INCLUDE_DIR})

stickle_layer(target)
stickle_layer(size)
stickle_layer(dialect/nn DEPENDS size
              TABLEGEN Dialect Enums Attributes Ops attention/Enums attention/Ops)
stickle_layer(ir DEPENDS dialect/nn)
stickle_layer(dialect/cpu DEPENDS ir TABLEGEN Dialect Attributes Ops)
stickle_layer(dialect/mxfp TABLEGEN Ops)
stickle_layer(dialect/state DEPENDS size TABLEGEN Dialect Ops)
stickle_layer(dialect/zhigh DEPENDS ir TABLEGEN Dialect Attributes Ops)
stickle_layer(dialect/zlow DEPENDS dialect/zhigh TABLEGEN Dialect Ops)

stickle_layer(import DEPENDS dialect/mxfp dialect/state dialect/zlow
              LINKS nlohmann_json::nlohmann_json ${UTF8PROC_LIBRARY})
stickle_layer(state DEPENDS dialect/state ir)
stickle_layer(simplify DEPENDS ir)
stickle_layer(probe DEPENDS ir)

stickle_layer(nnpa/offload DEPENDS dialect/zhigh)
stickle_layer(nnpa/place DEPENDS nnpa/offload dialect/zlow probe)
stickle_layer(nnpa/lower DEPENDS dialect/zlow target)

stickle_layer(cpu/math DEPENDS ir target)
stickle_layer(cpu/codegen DEPENDS ir target)
stickle_layer(cpu/microkernel DEPENDS cpu/codegen dialect/cpu)
stickle_layer(cpu/select DEPENDS cpu/microkernel)
stickle_layer(cpu/fuse DEPENDS cpu/codegen)
stickle_layer(cpu/schedule DEPENDS cpu/fuse cpu/microkernel)

stickle_layer(memory DEPENDS dialect/state ir)
stickle_layer(emit DEPENDS memory target LINKS lldELF lldCommon)
stickle_embed_runtime(stickle-emit)
stickle_layer(evaluate DEPENDS emit LINKS StickleLoader)

stickle_layer(driver DEPENDS import simplify nnpa/place nnpa/lower cpu/math cpu/select cpu/schedule
              evaluate state LINKS OpenSSL::Crypto stickle-support)
configure_file(driver/Version.h.in driver/Version.h)
