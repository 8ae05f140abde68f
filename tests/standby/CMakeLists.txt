# `run --standby`. The tests are in Python for its pseudo-terminals, process groups and limits.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_library(standby_library SHARED library.c)
add_executable(standby_subject subject.c)
target_link_libraries(standby_subject PRIVATE standby_library ${CMAKE_DL_LIBS})
add_dependencies(standby_subject headrace_program headrace_fake_driver)
# The tests copy and rebuild both, so the loader's path decides which library is found.
set_target_properties(standby_library standby_subject PROPERTIES SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${HEADRACE_TESTS_DIR}
                      LIBRARY_OUTPUT_DIRECTORY ${HEADRACE_TESTS_DIR})

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  get_filename_component(module ${suite} NAME_WE)
  string(REPLACE test_ standby. name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${suite} --verbose)
  set_tests_properties(${name} PROPERTIES LABELS standby TIMEOUT 300 ENVIRONMENT
    "BUILD_DIR=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/wrapper")
endforeach()
