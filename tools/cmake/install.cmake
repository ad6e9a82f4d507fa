# An installation: the program, a link to it for each tool, the manual and the completions.

# install_link(TARGET LINK): LINK is relative to the installation prefix, and TARGET to LINK.
function(install_link target link)
  cmake_path(GET link FILENAME name)
  cmake_path(GET link PARENT_PATH directory)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${name} DESTINATION ${directory})
endfunction()

# Libraries that exist only in shared form (on Debian, fmt and simdjson) are copied into a private
# directory. The excluded ones are part of every system.
set(private_libraries ${CMAKE_INSTALL_LIBDIR}/agent-monitor)
file(RELATIVE_PATH run_path /${CMAKE_INSTALL_BINDIR} /${private_libraries})
# Otherwise the built program's path is padded with empty entries, which mean the working directory.
set_target_properties(agent-monitor PROPERTIES
  INSTALL_RPATH $ORIGIN/${run_path} BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS agent-monitor RUNTIME_DEPENDENCY_SET shared_libraries)
install(RUNTIME_DEPENDENCY_SET shared_libraries DESTINATION ${private_libraries}
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|stdc[+][+])[.]so")

set(bash_completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
set(fish_completions ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES completions/agent-monitor.bash DESTINATION ${bash_completions})
install(FILES completions/agent-monitor.fish DESTINATION ${fish_completions})
install(FILES completions/_agent-monitor DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

get_target_property(tool_names agent-monitor TOOL_NAMES)
foreach(tool ${tool_names})
  install_link(agent-monitor ${CMAKE_INSTALL_BINDIR}/${tool})
  if(EXISTS ${PROJECT_SOURCE_DIR}/man/${tool}.1)
    # These shells load a completion by the name of its command.
    install_link(agent-monitor.bash ${bash_completions}/${tool}.bash)
    install_link(agent-monitor.fish ${fish_completions}/${tool}.fish)
  endif()
endforeach()

foreach(section 1 5 7)
  file(GLOB pages CONFIGURE_DEPENDS man/*.${section})
  install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The installation contains code of these, whose licences ask that their notices go with it.
foreach(library cli11 fmt gumbo re2 simdjson tomlplusplus utf8proc xxhash zstd)
  install(FILES /usr/share/doc/lib${library}-dev/copyright
          DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${library} OPTIONAL)
endforeach()
