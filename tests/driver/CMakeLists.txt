headrace_tests(driver LINKS headrace_driver)
