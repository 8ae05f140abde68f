# Ordinary CUDA programs, one for each common complaint. None of them knows of Headrace.
add_custom_target(headrace_examples)
foreach(name IN ITEMS vector_sum slow_start thrust_churn pageable_round_trip pin_per_transfer)
  add_executable(example_${name} ${name}.cu)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} UNITY_BUILD OFF
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  # With line tables, `headrace explain` can point at the line that is slow.
  target_compile_options(example_${name} PRIVATE -Xcompiler=-g1 -lineinfo)
  add_dependencies(headrace_examples example_${name})
endforeach()

add_subdirectory(library)
