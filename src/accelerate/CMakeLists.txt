headrace_layer(accelerate USES os text machine policy driver transfer control interpose)
headrace_preload(accelerate headrace_run)
add_dependencies(headrace_accelerate_preload headrace_keeper)
headrace_unwatched(exit_order.cpp hooks/exit.cpp)
