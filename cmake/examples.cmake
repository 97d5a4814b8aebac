# Each examples/NAME.c builds examples/NAME in the build folder. Like a user's copy, it sees only the public headers and
# the shared library.
file(GLOB example_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
foreach(source ${example_sources})
  cmake_path(GET source STEM name)
  add_executable(baton-example-${name} ${source})
  target_link_libraries(baton-example-${name} PRIVATE baton::baton Threads::Threads m)
  set_target_properties(baton-example-${name} PROPERTIES OUTPUT_NAME ${name}
                                                         RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
