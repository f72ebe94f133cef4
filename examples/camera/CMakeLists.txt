# A project of its own, built against an installed headrace: docs/library.md.
cmake_minimum_required(VERSION 3.22)
project(camera LANGUAGES CXX)

find_package(headrace 0.1 REQUIRED)

add_executable(camera camera.cpp)
target_link_libraries(camera PRIVATE headrace::runtime)
