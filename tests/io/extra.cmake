add_dependencies(test_export_command baton-cli)
set_tests_properties(test_export_command PROPERTIES ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR}/locales)
