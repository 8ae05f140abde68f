headrace_layer(probe USES os text machine policy driver transfer)
