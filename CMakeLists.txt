cmake_minimum_required(VERSION 3.22)
project(headrace VERSION 0.1.0 LANGUAGES CXX)

option(HEADRACE_TESTS "Build the C++ tests" OFF)
option(HEADRACE_PYTHON "Build the Python module" OFF)
option(HEADRACE_WERROR "Treat warnings as errors" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Folder.cmake)

# A folder may include only the folders before it. `./dev lint` reads this list to check that.
set(HEADRACE_FOLDERS
    base kernels ops program runtime io ir lower formats target passes quant allocate driver cli)

foreach(folder IN LISTS HEADRACE_FOLDERS)
  add_subdirectory(src/${folder})
endforeach()

if(HEADRACE_PYTHON)
  add_subdirectory(python)
endif()

if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
