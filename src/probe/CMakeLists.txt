headrace_layer(probe USES os text machine driver transfer)
