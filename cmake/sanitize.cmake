# What the sanitize preset adds to the targets.

set(sanitizers -fsanitize=address,undefined -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute,vptr,function)
# The prebuilt Abseil mangles names as GCC does, and its hash tables lack the fields that sanitized ones have.
target_compile_options(hearth_base INTERFACE ${sanitizers} -fclang-abi-compat=17 -gline-tables-only -w)
target_compile_definitions(hearth_base INTERFACE NDEBUG_SANITIZER _GLIBCXX_ASSERTIONS)
target_link_options(hearth_base INTERFACE ${sanitizers})

# Fuzzers are guided only by the code that they are meant to test.
file(GLOB fuzzed master/sql/*.cc common/encoding/*.cc common/functions/formats/*.cc common/functions/scalar/*.cc
     common/functions/text/*.cc common/sources/text/*.cc common/sources/jdbc/options.cc common/sources/parquet/snappy.cc)
set_property(SOURCE ${fuzzed} APPEND PROPERTY COMPILE_OPTIONS -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
