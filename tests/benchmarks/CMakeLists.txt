include(../ns3/find_ns3.cmake)

add_executable(nicsim_benchmark main.cpp)
target_link_libraries(nicsim_benchmark PRIVATE nicsim_internal)
if(TARGET nicsim_ns3)
  target_sources(nicsim_benchmark PRIVATE ns3_flow.cpp)
  target_compile_definitions(nicsim_benchmark PRIVATE NICSIM_HAVE_NS3)
  target_link_libraries(nicsim_benchmark PRIVATE nicsim_ns3)
endif()
