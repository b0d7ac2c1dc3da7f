# The jar: the classes, and their native bridge for each architecture. The command carries a copy,
# to which --EmitJNI adds a model, and maven-repo/ has it with its sources and Javadoc.
include(${PROJECT_SOURCE_DIR}/cmake/CrossCompile.cmake)
find_package(Python COMPONENTS Interpreter REQUIRED)
find_package(Java 17 COMPONENTS Development REQUIRED)
file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
get_filename_component(jdk ${javac}/../.. ABSOLUTE)

set(folder ${CMAKE_CURRENT_BINARY_DIR})
set(exports ${PROJECT_SOURCE_DIR}/runtime/jni/exports.map)
set(native_sources jni/Allocation.cpp jni/Bridge.cpp loader/Api.cpp loader/SavedSession.cpp
                   loader/Sessions.cpp)
list(TRANSFORM native_sources PREPEND runtime/)
file(MAKE_DIRECTORY ${folder}/objects ${folder}/resources/META-INF/stickle)

set(bridges)
foreach(architecture IN LISTS STICKLE_ARCHITECTURES)
  # JNI's headers are the same for every 64-bit Linux.
  stickle_cross_compile(objects ${architecture} ${folder}/objects "${native_sources}"
                        -isystem${jdk}/include -isystem${jdk}/include/linux)
  stickle_stub_libraries(stubs ${architecture} ${folder}/objects)
  set(bridge ${folder}/resources/META-INF/stickle/bridge-${architecture}.so)
  # `-z defs` would stop at __tls_get_addr, so a test checks the undefined symbols instead.
  add_custom_command(
    OUTPUT ${bridge}
    COMMAND ${STICKLE_LD_LLD} -shared -s --gc-sections --as-needed --eh-frame-hdr
            -znow -znoexecstack --version-script=${exports} ${objects} ${stubs} -o ${bridge}
    DEPENDS ${objects} ${stubs} ${exports})
  list(APPEND bridges ${bridge})
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.java)
# These tools end before an optimizing compiler would pay.
set(brief -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC)
set(pack ${jdk}/bin/jar ${brief} --create --date=1980-02-01T00:00:00Z)
add_custom_command(
  OUTPUT stickle.jar embedded.o
  COMMAND ${CMAKE_COMMAND} -E rm -rf classes
  COMMAND ${jdk}/bin/javac ${brief} --release 8 -Xlint:all,-options -g -d classes ${sources}
  COMMAND ${pack} --file stickle.jar --manifest ${CMAKE_CURRENT_SOURCE_DIR}/MANIFEST.MF
          -C classes . -C resources META-INF/stickle
  COMMAND ${CMAKE_C_COMPILER} -c ${CMAKE_CURRENT_SOURCE_DIR}/Jar.s -o embedded.o
  DEPENDS ${sources} ${bridges} Jar.s MANIFEST.MF)
add_library(stickle-jar STATIC ${folder}/embedded.o)
set_target_properties(stickle-jar PROPERTIES LINKER_LANGUAGE C)

set(artifact
    ${PROJECT_BINARY_DIR}/maven-repo/stickle/stickle/${PROJECT_VERSION}/stickle-${PROJECT_VERSION})
configure_file(pom.xml.in ${artifact}.pom @ONLY)
add_custom_command(
  OUTPUT ${artifact}.jar
  COMMAND ${CMAKE_COMMAND} -E copy stickle.jar ${artifact}.jar
  DEPENDS stickle-jar ${folder}/stickle.jar)
add_custom_command(
  OUTPUT ${artifact}-sources.jar ${artifact}-javadoc.jar
  COMMAND ${CMAKE_COMMAND} -E rm -rf javadoc
  COMMAND ${jdk}/bin/javadoc ${brief} -quiet -notimestamp -Xdoclint:all,-missing -d javadoc
          -sourcepath ${CMAKE_CURRENT_SOURCE_DIR}/src stickle com.ibm.onnxmlir
  COMMAND ${pack} --file ${artifact}-javadoc.jar -C javadoc .
  COMMAND ${pack} --file ${artifact}-sources.jar -C ${CMAKE_CURRENT_SOURCE_DIR}/src .
  DEPENDS ${sources})
# Without these Maven warns, or under --strict-checksums refuses the artifact.
set(checksums)
foreach(ending IN ITEMS .pom .jar -sources.jar -javadoc.jar)
  add_custom_command(
    OUTPUT ${artifact}${ending}.sha1
    COMMAND ${CMAKE_COMMAND} -E sha1sum ${artifact}${ending} | cut -c1-40 > ${artifact}${ending}.sha1
    DEPENDS ${artifact}${ending})
  list(APPEND checksums ${artifact}${ending}.sha1)
endforeach()
add_custom_target(maven-artifact ALL DEPENDS ${checksums})
