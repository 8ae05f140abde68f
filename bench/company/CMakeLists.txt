find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  message(STATUS "OpenMP was not found: bench/company is left out")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_executable(company_subject ${sources})
target_link_libraries(company_subject PRIVATE headrace_cuda_headers OpenMP::OpenMP_CXX
                                              Threads::Threads)
