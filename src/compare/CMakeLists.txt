headrace_layer(compare USES os text control launch LINKS nlohmann_json::nlohmann_json)
