# The commands that start a program do not show. The tests are in Python for its pseudo-terminals,
# process groups and limits.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  get_filename_component(module ${suite} NAME_WE)
  string(REPLACE test_ wrapper. name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${suite} --verbose)
  set_tests_properties(${name} PROPERTIES LABELS wrapper TIMEOUT 300 ENVIRONMENT
    "BUILD_DIR=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endforeach()
