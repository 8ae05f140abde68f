add_executable(compare_subject subject.cpp)
set_target_properties(compare_subject PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${HEADRACE_TESTS_DIR})
target_link_libraries(compare_subject PRIVATE headrace_cuda_headers headrace_fake_driver)

headrace_tests(compare DRIVERS fake LINKS headrace_compare NEEDS headrace_program compare_subject)

# NVIDIA's runtime cannot run on the fake driver, so the examples need a GPU.
if(TARGET headrace_examples)
  foreach(name IN ITEMS slow_start thrust_churn pageable_round_trip pin_per_transfer)
    add_test(NAME compare.gpu.${name} COMMAND headrace_program compare --runs 2 --phase-runs 0 --
                                              $<TARGET_FILE:example_${name}> 16)
    set_tests_properties(compare.gpu.${name} PROPERTIES LABELS "compare;gpu" RUN_SERIAL ON
                         SKIP_REGULAR_EXPRESSION "; no (GPU|NVIDIA driver|working NVIDIA driver)")
  endforeach()
endif()
