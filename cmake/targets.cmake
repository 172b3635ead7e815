# Makes the sources of one folder a library: common/types becomes common_types.
# A file named main.cc belongs to a program instead.
function(hearth_library folder)
  string(REPLACE "/" "_" name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PRIVATE ${ARGN} hearth_base)
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
  endif()
endfunction()

# Turns each file of a folder into a string literal, which is included as "FOLDER/NAME.inc".
function(hearth_embed folder)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    file(READ ${file} text)
    file(CONFIGURE OUTPUT generated/${file}.inc CONTENT "R\"asset(@text@)asset\"\n" @ONLY)
  endforeach()
endfunction()

function(hearth_program name main)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${main})
    add_executable(${name} ${main})
    target_link_libraries(${name} PRIVATE ${HEARTH_MALLOC} ${ARGN} hearth_base)
  endif()
endfunction()

# Makes tests/unit/FOLDER one GoogleTest program, FOLDER_test, which only the target unit_tests builds.
function(hearth_unit_test folder)
  file(GLOB sources CONFIGURE_DEPENDS tests/unit/${folder}/*.cc)
  if(sources)
    add_executable(${folder}_test EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(${folder}_test PRIVATE ${ARGN} hearth_base GTest::gmock GTest::gtest GTest::gtest_main)
    # Test code is not hot, and compiles three times faster like this.
    target_compile_options(${folder}_test PRIVATE -O0)
    set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    add_dependencies(unit_tests ${folder}_test)
  endif()
endfunction()

# Makes tests/fuzz/NAME.cc a program, NAME_fuzzer, which only the target unit_tests builds. Without libFuzzer it just
# runs the inputs that it is given.
function(hearth_fuzzer name)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL tests/fuzz/${name}.cc)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN} hearth_base)
  if(HEARTH_SANITIZE)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name}_fuzzer PRIVATE tests/fuzz/replay.cc)
    target_compile_options(${name}_fuzzer PRIVATE -O0)
  endif()
  set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(unit_tests ${name}_fuzzer)
endfunction()

# Compiles the given .proto files into a library. Headers are included as "proto/NAME.pb.h".
function(hearth_proto_library name)
  set(sources)
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${file})
    string(REGEX REPLACE "\\.proto$" "" stem ${PROJECT_BINARY_DIR}/generated/${relative})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    set(grpc_flags)
    file(STRINGS ${file} services REGEX "^service ")
    if(services)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      set(grpc_flags --grpc_out=${PROJECT_BINARY_DIR}/generated
                     --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    endif()
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} -I${HEARTH_TOOLCHAIN}/include
              --cpp_out=${PROJECT_BINARY_DIR}/generated ${grpc_flags} ${file}
      DEPENDS ${ARGN}
      VERBATIM)
    list(APPEND sources ${outputs})
  endforeach()
  if(NOT sources)
    add_library(${name} INTERFACE)
    return()
  endif()
  add_custom_target(${name}_sources DEPENDS ${sources})
  add_dependencies(generated_sources ${name}_sources)
  add_library(${name} STATIC ${sources})
  add_dependencies(${name} ${name}_sources)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf gRPC::grpc++ PRIVATE hearth_base)
  target_compile_options(${name} PRIVATE -O1 -w)
endfunction()
