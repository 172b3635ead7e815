# Uses the conda-forge environment in HEARTH_TOOLCHAIN without activating it.
set(HEARTH_TOOLCHAIN "$ENV{HEARTH_TOOLCHAIN}" CACHE PATH "The environment made from environment.yml")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HEARTH_TOOLCHAIN)
set(tools "${HEARTH_TOOLCHAIN}/bin")
set(CMAKE_C_COMPILER "${tools}/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${tools}/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-g++")
set(CMAKE_CXX_COMPILER_LAUNCHER "${tools}/ccache" sloppiness=pch_defines,time_macros)
set(CMAKE_MAKE_PROGRAM "${tools}/ninja" CACHE FILEPATH "")
set(CMAKE_PREFIX_PATH "${HEARTH_TOOLCHAIN}")
set(CMAKE_BUILD_RPATH "${HEARTH_TOOLCHAIN}/lib")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B\"${tools}\" -fuse-ld=mold -Wl,--as-needed -L\"${HEARTH_TOOLCHAIN}/lib\"")

# conda-forge's GCC adds its folder to each program's library path, unquoted: that breaks on a space, and would stay in
# installed programs. GCC's built-in link command does not.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -dumpspecs OUTPUT_VARIABLE specs COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "\\*link_command:.*" specs "${specs}")
file(WRITE "${CMAKE_BINARY_DIR}/gcc.specs" "${specs}")
add_link_options("$<$<NOT:$<CXX_COMPILER_ID:Clang>>:-specs=${CMAKE_BINARY_DIR}/gcc.specs>")
