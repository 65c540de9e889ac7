# A whole project: copy this folder to begin one of your own.
cmake_minimum_required(VERSION 3.25)
project(nicsim_ns3_examples LANGUAGES CXX)

if(NOT TARGET nicsim::ns3)
  find_package(nicsim REQUIRED COMPONENTS ns3)
endif()
foreach(example incast dumbbell)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE nicsim::ns3)
endforeach()
