headrace_layer(analysis USES os text machine policy trace)
