headrace_layer(accelerate USES os text machine policy driver transfer interpose)
headrace_preload(accelerate headrace_run)
