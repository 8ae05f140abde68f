headrace_layer(control USES os policy)
