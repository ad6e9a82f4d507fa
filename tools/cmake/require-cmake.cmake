# Runs on any CMake, before cmake_minimum_required, whose own message gives no remedy.
if(CMAKE_VERSION VERSION_LESS 4.4)
  message(FATAL_ERROR "agent-monitor needs CMake 4.4 or newer, and this is ${CMAKE_VERSION}. "
                      "Install it from cmake.org, or the package cmake from conda-forge.")
endif()
