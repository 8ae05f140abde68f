headrace_layer(transfer USES os machine policy driver)
