cmake_minimum_required(VERSION 3.25)
project(coalescing LANGUAGES CXX)

find_package(nicsim REQUIRED)
add_executable(coalescing coalescing.cpp)
target_link_libraries(coalescing PRIVATE nicsim::nicsim)
