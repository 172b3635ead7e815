# Precompiles other projects' headers, which take a third of the build's time and half of the linter's.

# Targets with optimisation options of their own cannot share the result.
function(hearth_precompile name pattern)
  file(CONFIGURE OUTPUT generated/empty.cc CONTENT "")
  add_library(precompiled_${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/generated/empty.cc)
  target_link_libraries(precompiled_${name} PRIVATE hearth_base ${ARGN})
  target_precompile_headers(precompiled_${name} PRIVATE cmake/precompiled/${name}.h)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX ${pattern})
  foreach(target IN LISTS targets)
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(taken ${target} PRECOMPILE_HEADERS_REUSE_FROM)
    if(NOT taken AND (NOT options OR name STREQUAL tests))
      target_precompile_headers(${target} REUSE_FROM precompiled_${name})
    endif()
  endforeach()
endfunction()

hearth_precompile(tests "_test$" GTest::gmock)
target_compile_options(precompiled_tests PRIVATE -O0)
hearth_precompile(rpc "^(master_connect|master_engine|worker_exchange|worker_daemon)$" gRPC::grpc++ protobuf::libprotobuf)
hearth_precompile(common "^(common_|master_|worker_|client$|hearth$|hearth-)")
