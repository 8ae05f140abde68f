# A program of its own, so that starting it copies nothing. It lies beside libheadrace_run.so.
add_executable(headrace_keeper main.cpp)
set_target_properties(headrace_keeper PROPERTIES OUTPUT_NAME headrace-exit
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_options(headrace_keeper PRIVATE LINKER:--as-needed)
