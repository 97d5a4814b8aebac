# The exercise: its checker, and the checker linked with a student's file. Only scripts/exercise builds the second, so a
# file that does not compile breaks nothing else.
set(BATON_EXERCISE ${PROJECT_SOURCE_DIR}/exercise/batchnorm.c CACHE FILEPATH "The file that baton-exercise checks")

file(GLOB checker_sources CONFIGURE_DEPENDS exercise/checker/*.c)
add_library(baton_exercise_checker STATIC EXCLUDE_FROM_ALL ${checker_sources})
target_include_directories(baton_exercise_checker PUBLIC exercise src)
target_link_libraries(baton_exercise_checker PUBLIC baton_static m)

if(EXISTS ${BATON_EXERCISE}) # it may have been moved since the last check
  # Unoptimized, for a debugger. Blanks leave things unused, and a warning should not keep a student from the check.
  add_executable(baton-exercise EXCLUDE_FROM_ALL ${BATON_EXERCISE})
  target_compile_options(baton-exercise PRIVATE -O0 -g -Wno-error -Wno-unused -Wno-unused-parameter -Wno-vla
                                                -Wno-missing-prototypes -Werror=implicit-function-declaration)
  target_link_libraries(baton-exercise PRIVATE baton_exercise_checker)
endif()
