# A project of its own, which builds against an installed nicsim.
cmake_minimum_required(VERSION 3.25)
project(incast LANGUAGES CXX)

find_package(nicsim REQUIRED COMPONENTS simgrid)
add_executable(incast incast.cpp)
target_link_libraries(incast PRIVATE nicsim::simgrid)
