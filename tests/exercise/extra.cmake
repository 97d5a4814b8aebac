# test_exercise plays the student itself, so no test depends on what a student has done to exercise/batchnorm.c.
if(TARGET baton_exercise_checker)
  target_link_libraries(test_exercise PRIVATE baton_exercise_checker)

  add_executable(baton-exercise-solved ${PROJECT_SOURCE_DIR}/exercise/solution.c)
  target_link_libraries(baton-exercise-solved PRIVATE baton_exercise_checker)
  add_dependencies(test_exercise baton-exercise-solved)
endif()
