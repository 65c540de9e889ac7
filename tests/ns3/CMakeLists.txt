include(find_ns3.cmake)
# ns-3 keeps its registries until the process ends, and LeakSanitizer would report them.
if(TARGET nicsim_ns3 AND NOT NICSIM_SANITIZE)
  add_executable(nicsim_ns3_tests cross_check.cpp reference.cpp)
  target_link_libraries(nicsim_ns3_tests PRIVATE nicsim_internal nicsim_ns3 nicsim_test_main)
  add_test(NAME ns3 COMMAND nicsim_ns3_tests)
endif()
