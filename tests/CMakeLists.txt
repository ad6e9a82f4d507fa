# Pure logic only. Whatever a user can see is tested through the programs, in cli/ and live/.
find_package(Catch2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE monitor Catch2::Catch2WithMain)
target_compile_definitions(unit-tests PRIVATE CATCH_CONFIG_FAST_COMPILE
                           MONITOR_CAPTURES="${CMAKE_CURRENT_SOURCE_DIR}/captures")
target_compile_options(unit-tests PRIVATE -O0)  # Optimising Catch2 takes longer than any test.
add_test(NAME unit COMMAND unit-tests)

add_executable(reference docs/reference.cpp)
target_link_libraries(reference PRIVATE monitor)
target_compile_options(reference PRIVATE -O0)

# libFuzzer comes with Clang's sanitizers. Other builds list these sources only for clang-tidy.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_executable(fuzz ${sources})
target_link_libraries(fuzz PRIVATE monitor)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
# In a folder of its own, where the MCP server finds none of our programs to start.
set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fuzz)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_FLAGS MATCHES -fsanitize=address)
  # Only the library's coverage is to guide it.
  target_compile_options(fuzz PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
  add_test(NAME fuzz-seeds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/run 0)
  set_tests_properties(fuzz-seeds PROPERTIES ENVIRONMENT FUZZER=$<TARGET_FILE:fuzz>)
else()
  set_target_properties(fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
