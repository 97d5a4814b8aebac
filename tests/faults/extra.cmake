# Never built. It gives clang-tidy the flags for tests/fuzz/, which is otherwise a build of its own.
file(GLOB_RECURSE fuzz_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/fuzz/*.c)
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_include_directories(fuzz_sources PRIVATE ${PROJECT_SOURCE_DIR}/tests/fuzz)
target_link_libraries(fuzz_sources PRIVATE test_support)

set(sweeps test_faults_in_ops test_faults_in_layers test_faults_in_files test_faults_in_data test_faults_in_training
           test_faults_in_statistics)
set(watched ${sweeps} test_kill test_huge_sizes test_long_run test_steady_step)

# These stand in for parts of the C library, which takes Linux and glibc.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h BATON_HAS_GLIBC)
if(NOT BATON_HAS_GLIBC)
  set_target_properties(${watched} PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(${watched} PROPERTIES DISABLED ON)
  return()
endif()

foreach(part heap disk scene sweep)
  add_library(faults_${part} OBJECT ${CMAKE_CURRENT_LIST_DIR}/${part}.c)
  target_link_libraries(faults_${part} PRIVATE test_support)
endforeach()
if(BATON_SANITIZE MATCHES "address|thread|memory")
  target_compile_definitions(faults_heap PRIVATE SANITIZER_OWNS_MALLOC)
  target_compile_options(faults_heap PRIVATE -fno-sanitize=all)
endif()

foreach(name ${sweeps})
  target_link_libraries(${name} PRIVATE faults_heap faults_disk faults_scene faults_sweep)
  target_link_options(${name} PRIVATE LINKER:--wrap=bt_blocks_open,--wrap=bt_blocks_close
                                      LINKER:--wrap=json_loadb,--wrap=iconv_open)
endforeach()
target_link_libraries(test_kill PRIVATE faults_disk faults_scene)
foreach(name test_huge_sizes test_long_run test_steady_step)
  target_link_libraries(${name} PRIVATE faults_heap)
endforeach()
