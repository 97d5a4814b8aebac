add_test(NAME folder_order COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P
                                   ${CMAKE_CURRENT_LIST_DIR}/check_includes.cmake)
add_test(NAME reading_order COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P
                                    ${CMAKE_CURRENT_LIST_DIR}/check_reading_order.cmake)
