# Run by CPack on the finished packages. It counts the program once for each link to it, so the
# Installed-Size of the .deb is corrected here.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(root ${CPACK_TOPLEVEL_DIRECTORY}/unpacked)
  execute_process(COMMAND dpkg-deb --raw-extract ${CPACK_PACKAGE_FILES} ${root} COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND du -sk --apparent-size ${root}/usr OUTPUT_VARIABLE usage COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[0-9]+" kibibytes "${usage}")
  file(READ ${root}/DEBIAN/control control)
  string(REGEX REPLACE "Installed-Size: [0-9]+" "Installed-Size: ${kibibytes}" control "${control}")
  file(WRITE ${root}/DEBIAN/control "${control}")
  execute_process(COMMAND dpkg-deb --root-owner-group -Zgzip --build ${root} ${CPACK_PACKAGE_FILES}
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endif()
