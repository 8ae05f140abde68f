headrace_layer(policy USES os text machine)
