# What `cmake --install` and the tarball hold. The libraries have a folder of their own, so that installing into
# /usr/local replaces none of the system's.
set(HEARTH_PROGRAMS hearth hearth-master hearth-worker)
set(HEARTH_BUNDLE lib/hearth)
# The build tree has the same layout. Otherwise CMake pads the library path with empty entries, which stand for the
# current folder.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ${HEARTH_TOOLCHAIN} ${PROJECT_BINARY_DIR}/${HEARTH_BUNDLE} SYMBOLIC)
set_target_properties(${HEARTH_PROGRAMS} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN/../${HEARTH_BUNDLE}/lib;$ORIGIN/../${HEARTH_BUNDLE}/lib/mariadb")
install(TARGETS ${HEARTH_PROGRAMS} DESTINATION bin)

# See common/base/bundled_files.h.
install(DIRECTORY ${HEARTH_TOOLCHAIN}/share/zoneinfo ${HEARTH_TOOLCHAIN}/share/terminfo
        DESTINATION ${HEARTH_BUNDLE}/share PATTERN build EXCLUDE)
install(FILES ${HEARTH_TOOLCHAIN}/ssl/cacert.pem ${HEARTH_TOOLCHAIN}/ssl/openssl.cnf DESTINATION ${HEARTH_BUNDLE}/ssl)

install(DIRECTORY examples deploy/systemd DESTINATION share/hearth)
install(DIRECTORY docs DESTINATION share/doc/hearth)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/hearth)

list(TRANSFORM HEARTH_PROGRAMS PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ OUTPUT_VARIABLE built_programs)
install(CODE "
  set(programs [[${built_programs}]])
  set(toolchain [[${PROJECT_BINARY_DIR}/${HEARTH_BUNDLE}]])
  set(index_file [[${PROJECT_BINARY_DIR}/packages.txt]])
  set(bundle \"\${CMAKE_INSTALL_PREFIX}/${HEARTH_BUNDLE}\")
  set(licences \"\${CMAKE_INSTALL_PREFIX}/share/doc/hearth/licenses\")")
install(SCRIPT cmake/install_libraries.cmake)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME hearth-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
