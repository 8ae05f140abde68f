headrace_layer(control USES os machine policy)
