headrace_layer(launch USES os text policy driver control trace symbols)
