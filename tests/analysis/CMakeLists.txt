headrace_tests(analysis LINKS headrace_analysis)

# Predictions for recorded programs, against what `run` then does with them.
headrace_tests(prediction DRIVERS fake SOURCES against_run.cpp
               LINKS headrace_analysis nlohmann_json::nlohmann_json
               NEEDS headrace_program recorded_programs headrace_fake_cupti headrace_fake_nvml)
