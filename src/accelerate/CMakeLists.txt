headrace_layer(accelerate USES os machine policy driver memory copy interpose)
headrace_preload(accelerate headrace_run)
