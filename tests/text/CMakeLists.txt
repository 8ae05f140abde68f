headrace_tests(text LINKS headrace_text)
