headrace_tests(policy LINKS headrace_policy)
