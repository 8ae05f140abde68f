# Finds everything that this build needs, so that one error can name all that is missing.

set(missing "")

# headrace_require(<variable that says it was found> <name> <Debian> <Fedora> <conda-forge>)
macro(headrace_require found name apt dnf conda)
  if(NOT ${found})
    list(APPEND missing "${name}")
    string(APPEND missing_apt " ${apt}")
    string(APPEND missing_dnf " ${dnf}")
    string(APPEND missing_conda " ${conda}")
  endif()
endmacro()

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "Headrace runs on Linux only.")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "Headrace needs GCC 11 or later, and ${CMAKE_CXX_COMPILER} is version "
                      "${CMAKE_CXX_COMPILER_VERSION}. Name a newer one with CC and CXX.")
endif()

find_package(Threads REQUIRED)

# The product needs the toolkit's headers only: it loads the driver and CUPTI at run time.
set(HEADRACE_CUDA_INCLUDE_DIRS "" CACHE STRING
    "Folders with CUDA's headers, for a build with no toolkit or for another processor")
if(HEADRACE_CUDA_INCLUDE_DIRS)
  set(CUDAToolkit_INCLUDE_DIRS ${HEADRACE_CUDA_INCLUDE_DIRS})
else()
  find_package(CUDAToolkit 12.0)
  if(NOT CUDAToolkit_FOUND)
    message(FATAL_ERROR "Headrace needs the CUDA toolkit, version 12 or later. Get it from "
                        "https://developer.nvidia.com/cuda-downloads and put nvcc on PATH.")
  endif()
endif()
add_library(headrace_cuda_headers INTERFACE)
target_include_directories(headrace_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

# A project that includes this one may have brought its own.
if(NOT TARGET fmt::fmt-header-only)
  find_package(fmt 8 QUIET)
  headrace_require(fmt_FOUND "fmt 8 or later" libfmt-dev fmt-devel fmt)
endif()

if(HEADRACE_BUILD_PROGRAM)
  find_package(CLI11 QUIET)
  headrace_require(CLI11_FOUND CLI11 libcli11-dev cli11-devel cli11)
  find_package(nlohmann_json QUIET)
  headrace_require(nlohmann_json_FOUND "nlohmann JSON" nlohmann-json3-dev json-devel nlohmann_json)
  find_package(SQLite3 3.31 QUIET)
  headrace_require(SQLite3_FOUND "SQLite 3.31 or later" libsqlite3-dev sqlite-devel libsqlite)
  find_package(ZLIB QUIET)
  headrace_require(ZLIB_FOUND zlib zlib1g-dev zlib-devel zlib)
  find_path(HEADRACE_UTFCPP_INCLUDE_DIR utf8/unchecked.h PATH_SUFFIXES utf8cpp)
  headrace_require(HEADRACE_UTFCPP_INCLUDE_DIR UTF8-CPP libutfcpp-dev utf8cpp-devel utfcpp)

  find_path(HEADRACE_ELFUTILS_INCLUDE_DIR elfutils/libdwfl.h)
  find_library(HEADRACE_DW_LIBRARY dw)
  find_library(HEADRACE_ELF_LIBRARY elf)
  if(HEADRACE_ELFUTILS_INCLUDE_DIR AND HEADRACE_DW_LIBRARY AND HEADRACE_ELF_LIBRARY)
    set(elfutils_found ON)
  endif()
  headrace_require(elfutils_found elfutils libdw-dev elfutils-devel elfutils)

  find_path(HEADRACE_CUPTI_INCLUDE_DIR cupti.h NO_CMAKE_FIND_ROOT_PATH
            HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include
                  ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
  set(release ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
  headrace_require(HEADRACE_CUPTI_INCLUDE_DIR "the CUDA toolkit's cupti.h"
                   cuda-cupti-dev-${release} cuda-cupti-${release} cuda-cupti-dev)
endif()

if(HEADRACE_BUILD_TESTS)
  find_package(GTest QUIET)
  if(TARGET GTest::gmock)
    set(gmock_found ON)
  endif()
  # The release checks its packages without it.
  if(HEADRACE_TEST_FOLDERS STREQUAL "*" OR support IN_LIST HEADRACE_TEST_FOLDERS)
    headrace_require(gmock_found "GoogleMock (or set HEADRACE_BUILD_TESTS=OFF)" libgmock-dev
                     gmock-devel gmock)
  endif()
endif()

if(missing)
  list(JOIN missing ", " names)
  message(FATAL_ERROR
    "Headrace cannot be built without: ${names}.\n"
    "Run one of these, then try again:\n"
    "  sudo apt-get install${missing_apt}\n"
    "  sudo dnf install${missing_dnf}\n"
    "  conda install -c conda-forge${missing_conda} && export CMAKE_PREFIX_PATH=$CONDA_PREFIX\n"
    "The last needs no root. A release's wheel or tarball needs none of them.")
endif()
