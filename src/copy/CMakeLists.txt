headrace_layer(copy USES os machine policy driver memory)
