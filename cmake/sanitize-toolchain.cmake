# Clang, for libFuzzer, from the environment in HEARTH_CLANG. The C and C++ libraries stay those of the toolchain.
include(${CMAKE_CURRENT_LIST_DIR}/toolchain.cmake)
set(HEARTH_CLANG "$ENV{HEARTH_CLANG}" CACHE PATH "The environment made from environments/lint.yml")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HEARTH_CLANG)
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_CXX_COMPILER "${HEARTH_CLANG}/bin/clang++-22" --no-default-config --target=${triple}
                       --sysroot=${HEARTH_TOOLCHAIN}/${triple}/sysroot --gcc-toolchain=${HEARTH_TOOLCHAIN})
