headrace_tests(heap LINKS headrace_library)
