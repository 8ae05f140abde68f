headrace_layer(text USES os)
