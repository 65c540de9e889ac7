cmake_minimum_required(VERSION 3.25)
project(coalescing LANGUAGES CXX)

find_package(nicsim 0.1 REQUIRED)  # Any later release will do.
add_executable(coalescing coalescing.cpp)
target_link_libraries(coalescing PRIVATE nicsim::nicsim)

add_executable(policies policies.cpp)
target_link_libraries(policies PRIVATE nicsim::nicsim)
# It checks its own result, so a mismatch fails the build.
add_custom_command(TARGET policies POST_BUILD COMMAND policies)
