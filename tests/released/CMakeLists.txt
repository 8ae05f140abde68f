# The programs get only what `headrace::headrace` gives its users, in the oldest language versions.
add_executable(released_cxx cxx_program.cpp)
add_executable(released_c c_program.c)
foreach(program IN ITEMS released_cxx released_c)
  set_target_properties(${program} PROPERTIES C_STANDARD 99 CXX_STANDARD 17
                                              RUNTIME_OUTPUT_DIRECTORY ${HEADRACE_TESTS_DIR})
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE headrace::headrace)
  add_dependencies(${program} headrace_fake_driver)
endforeach()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(headrace_released_test name)
  add_test(NAME released.${name} COMMAND ${ARGN})
  set_tests_properties(released.${name} PROPERTIES LABELS released
    ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python"
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${HEADRACE_FAKE_DRIVER_DIR})
endfunction()

set(python Python3::Interpreter -B)
headrace_released_test(cxx released_cxx)
headrace_released_test(c released_c)
headrace_released_test(command ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_command.py --verbose)
if(TARGET headrace_python AND NOT HEADRACE_SANITIZE)
  headrace_released_test(python ${python} ${CMAKE_CURRENT_SOURCE_DIR}/python_program.py)
endif()
