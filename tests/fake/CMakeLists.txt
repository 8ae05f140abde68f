file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(headrace_fake_objects OBJECT ${sources})
set_target_properties(headrace_fake_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(headrace_fake_objects PUBLIC ${PROJECT_SOURCE_DIR}/tests)
# ThreadSanitizer takes the C library's freeing of dynamic thread-local storage for a race.
target_compile_options(headrace_fake_objects PRIVATE -O1 -ftls-model=initial-exec)
target_link_libraries(headrace_fake_objects PUBLIC headrace_driver headrace_text Threads::Threads)

# An old driver differs in the symbols that it exports, so it is a library of its own.
function(headrace_fake_library target version folder)
  add_library(${target} SHARED versions/${version}.cpp)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/versions/${version}.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LINK_DEPENDS ${exports}
                                             LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(${target} PRIVATE headrace_fake_objects)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete
                      LINKER:--version-script=${exports})
endfunction()

headrace_fake_library(headrace_fake_driver cuda13 ${HEADRACE_FAKE_DRIVER_DIR})
headrace_fake_library(headrace_fake_old_driver cuda11 ${HEADRACE_FAKE_DRIVER_DIR}/cuda11)
add_dependencies(headrace_fake_driver headrace_fake_old_driver)

add_subdirectory(shim)
