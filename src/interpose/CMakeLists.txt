headrace_layer(interpose USES os text driver)
