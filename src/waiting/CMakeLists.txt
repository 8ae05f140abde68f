headrace_layer(waiting USES os driver control)

# Its constructor runs before any other, and it exports nothing that the program could call.
add_library(headrace_waiting_preload SHARED main.cpp)
set_target_properties(headrace_waiting_preload PROPERTIES OUTPUT_NAME headrace_standby
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(headrace_waiting_preload PRIVATE headrace_waiting)
target_link_options(headrace_waiting_preload PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:-Bsymbolic LINKER:-z,initfirst,-z,nodelete,-z,defs,-z,now
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
