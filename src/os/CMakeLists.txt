headrace_layer(os LINKS Threads::Threads ${CMAKE_DL_LIBS} fmt::fmt-header-only)
headrace_unwatched(loader.cpp)
