foreach(program IN ITEMS random faults neighbour)
  file(GLOB sources CONFIGURE_DEPENDS ${program}/*.cpp)
  add_executable(stress_${program} ${sources})
  set_target_properties(stress_${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                        RUNTIME_OUTPUT_DIRECTORY ${HEADRACE_TESTS_DIR})
  target_include_directories(stress_${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(stress_${program} PRIVATE headrace_driver Threads::Threads)
endforeach()
target_compile_options(stress_random PRIVATE -O1)  # it hashes gigabytes
target_compile_options(stress_faults PRIVATE -O0)
target_compile_options(stress_neighbour PRIVATE -O0)

headrace_tests(stress DRIVERS fake gpu
               NEEDS headrace_program stress_random stress_faults stress_neighbour)
set_target_properties(stress_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
