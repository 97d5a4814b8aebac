# All but main.c is a library, so that the tests can hand made-up figures to the experiments' conclusions.
file(GLOB_RECURSE lab_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
list(REMOVE_ITEM lab_sources ${CMAKE_CURRENT_LIST_DIR}/main.c)
add_library(baton_lab STATIC ${lab_sources})
target_link_libraries(baton_lab PUBLIC baton_common)
add_executable(baton-lab ${CMAKE_CURRENT_LIST_DIR}/main.c)
target_link_libraries(baton-lab PRIVATE baton_lab)
install(TARGETS baton-lab)
