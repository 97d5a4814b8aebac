add_dependencies(test_address_limit baton-cli baton-bench)

# A sanitizer reserves terabytes of address space, and only glibc lets a program act before OpenBLAS starts.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h BATON_HAS_GLIBC)
if(BATON_SANITIZE OR NOT BATON_HAS_GLIBC)
  set_tests_properties(test_address_limit PROPERTIES DISABLED ON)
endif()
