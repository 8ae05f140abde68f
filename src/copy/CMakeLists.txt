headrace_layer(copy USES os driver transfer memory)
