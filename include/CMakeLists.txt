# The target that users of the library link: its layers in one archive, libheadrace.a. Its headers
# need C++17 and no CUDA header, and it needs nothing but the C and C++ runtimes.
list(TRANSFORM HEADRACE_LIBRARY_LAYERS REPLACE ".+" "$<TARGET_OBJECTS:headrace_\\0>"
     OUTPUT_VARIABLE objects)
add_library(headrace_archive STATIC ${objects})
add_library(headrace::headrace ALIAS headrace_archive)
set_target_properties(headrace_archive PROPERTIES OUTPUT_NAME headrace EXPORT_NAME headrace
                      LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_include_directories(headrace_archive INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_features(headrace_archive INTERFACE cxx_std_17)
# A project with C alone links with the C compiler, which leaves out the C++ runtime.
target_link_libraries(headrace_archive INTERFACE pthread ${CMAKE_DL_LIBS}
  "$<$<NOT:$<LINK_LANGUAGE:CXX,CUDA>>:stdc++>" "$<$<NOT:$<LINK_LANGUAGE:CXX,CUDA>>:m>")
