headrace_layer(library USES os text machine driver transfer)
