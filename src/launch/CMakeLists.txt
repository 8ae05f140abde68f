headrace_layer(launch USES os text policy driver control trace symbols
               LINKS nlohmann_json::nlohmann_json)
