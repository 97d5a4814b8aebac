# Homebrew keeps zlib out of its main prefix.
foreach(prefix $ENV{HOMEBREW_PREFIX} /opt/homebrew /usr/local)
  list(APPEND CMAKE_PREFIX_PATH ${prefix}/opt/zlib ${prefix})
endforeach()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
# The prefix keeps these results apart from those of a parent project, which shares the cache.
pkg_check_modules(BATON_JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(BATON_UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
find_package(Iconv REQUIRED)
include(cmake/baton-openblas.cmake)
if(NOT TARGET baton_needs::openblas)
  message(FATAL_ERROR "OpenBLAS was not found. Run scripts/set-up build, or give its prefix in CMAKE_PREFIX_PATH")
endif()
include(cmake/stb.cmake)
