file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(headrace_test_support STATIC ${sources})
target_include_directories(headrace_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(headrace_test_support PRIVATE HEADRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(headrace_test_support PRIVATE -O0)
target_link_libraries(headrace_test_support PUBLIC headrace_driver headrace_text GTest::gmock
                                                   GTest::gtest)
