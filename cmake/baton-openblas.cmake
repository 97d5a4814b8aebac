# Defines the target baton_needs::openblas if OpenBLAS is found, for Baton's own build and for its installed package.
# Fedora has no openblas.pc, and where there is one it only says where to look: its flags may hold -fopenmp, which
# Apple's Clang rejects.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(BATON_OPENBLAS_PC QUIET openblas)
endif()
set(baton_homebrew $ENV{HOMEBREW_PREFIX}/opt/openblas /opt/homebrew/opt/openblas /usr/local/opt/openblas)
find_path(BATON_OPENBLAS_INCLUDE_DIR openblas_config.h HINTS ${BATON_OPENBLAS_PC_INCLUDE_DIRS}
          PATHS ${baton_homebrew} PATH_SUFFIXES openblas include)
find_library(BATON_OPENBLAS_LIBRARY openblas HINTS ${BATON_OPENBLAS_PC_LIBRARY_DIRS}
             PATHS ${baton_homebrew} PATH_SUFFIXES lib)

if(BATON_OPENBLAS_INCLUDE_DIR AND BATON_OPENBLAS_LIBRARY AND NOT TARGET baton_needs::openblas)
  add_library(baton_needs::openblas UNKNOWN IMPORTED)
  set_target_properties(baton_needs::openblas PROPERTIES IMPORTED_LOCATION ${BATON_OPENBLAS_LIBRARY}
                                                         INTERFACE_INCLUDE_DIRECTORIES ${BATON_OPENBLAS_INCLUDE_DIR})
endif()
