# The examples are built as tests/install builds its program: with this build's compiler, against an installed copy.
set(sanitizers "")
if(BATON_SANITIZE)
  set(sanitizers -fsanitize=${BATON_SANITIZE})
endif()
target_compile_definitions(test_copied_examples PRIVATE CMAKE="${CMAKE_COMMAND}" CC="${CMAKE_C_COMPILER} ${sanitizers}"
                           BUILD_FOLDER="${PROJECT_BINARY_DIR}" LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
add_dependencies(test_copied_examples test_install) # and so on all that is installed
if(NOT BATON_INSTALL)
  message(STATUS "test_copied_examples is disabled: it needs BATON_INSTALL")
  set_tests_properties(test_copied_examples PROPERTIES DISABLED ON)
endif()
