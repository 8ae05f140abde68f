# The shims export what the fake driver does, and load a copy of it under the name that WSL gives it.
set(symbols ${CMAKE_CURRENT_BINARY_DIR}/shim_symbols.inc)
set(behind ${HEADRACE_FAKE_DRIVER_DIR}/behind-shim/libcuda.so.1.1)
add_custom_command(
  OUTPUT ${symbols} ${behind} DEPENDS headrace_fake_driver VERBATIM
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:headrace_fake_driver> ${behind}
  COMMAND ${CMAKE_NM} -D --defined-only ${behind} | sed -n "s/.* T \\(cu.*\\)/SYMBOL(\\1)/p" > ${symbols})
add_custom_target(headrace_fake_shim_symbols DEPENDS ${symbols})

add_custom_target(headrace_fake_shims)
foreach(moment IN ITEMS constructor first_call init)
  set(target headrace_fake_shim_${moment})
  add_library(${target} SHARED shim.cpp)
  target_compile_definitions(${target} PRIVATE LOOK_UP_IN=${moment} DRIVER_PATH="${behind}")
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${HEADRACE_FAKE_DRIVER_DIR}/shim-${moment})
  add_dependencies(${target} headrace_fake_shim_symbols)
  add_dependencies(headrace_fake_shims ${target})
endforeach()
