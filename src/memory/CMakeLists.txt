headrace_layer(memory USES os text heap machine driver transfer)
