# The module loads this library with ctypes, so one wheel serves every version of Python, and
# building it needs no Python headers.
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(headrace_python SHARED ${sources})
set(package ${CMAKE_CURRENT_BINARY_DIR}/headrace)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(headrace_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                                                 LINK_DEPENDS ${exports})
target_include_directories(headrace_python PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(headrace_python PRIVATE headrace_library)
# It brings its own C++ runtime, but shares the unwinder, which PyTorch's exceptions need.
target_link_options(headrace_python PRIVATE -static-libstdc++ LINKER:-Bsymbolic
                    LINKER:-z,nodelete,-z,defs "LINKER:--version-script=${exports}")

# With these links, the build folder's python/ can go on PYTHONPATH.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/headrace headrace/*.py)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/headrace/${module} ${package}/${module} SYMBOLIC)
endforeach()
