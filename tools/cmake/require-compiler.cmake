# Clang, which the sanitizer builds use, must have GCC 16's standard library too.
include(CheckSourceCompiles)
check_source_compiles(CXX [[
  #include <version>
  #if _GLIBCXX_RELEASE < 16 || (defined(__clang__) && __clang_major__ < 22)
  #error
  #endif
  int main() {}
]] MONITOR_COMPILER_IS_SUPPORTED)

if(NOT MONITOR_COMPILER_IS_SUPPORTED)
  unset(MONITOR_COMPILER_IS_SUPPORTED CACHE)  # The compiler may be upgraded in place.
  message(FATAL_ERROR
          "agent-monitor needs GCC 16 or newer (or Clang 22 with its libstdc++), and "
          "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
          "Install g++-16, then run cmake again with --fresh -DCMAKE_CXX_COMPILER=g++-16.")
endif()
