headrace_layer(interpose USES os text driver)
headrace_unwatched(dlsym.cpp registry.cpp sanitizers.cpp)
