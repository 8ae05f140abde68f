headrace_layer(accelerate USES os text machine policy driver memory copy interpose)
headrace_preload(accelerate headrace_run)
