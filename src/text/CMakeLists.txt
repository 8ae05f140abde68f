headrace_layer(text USES os)

# Only the program shows other people's text, so the library alone needs no UTF-8 check.
if(HEADRACE_BUILD_PROGRAM)
  target_include_directories(headrace_text SYSTEM PRIVATE ${HEADRACE_UTFCPP_INCLUDE_DIR})
else()
  set_source_files_properties(printable.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
