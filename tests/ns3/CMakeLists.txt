# ns-3 keeps its registries until the process ends, and LeakSanitizer would report them.
if(NOT TARGET nicsim::ns3 OR NICSIM_SANITIZE)
  return()
endif()

add_executable(nicsim_ns3_tests cross_check.cpp reference.cpp)
target_link_libraries(nicsim_ns3_tests PRIVATE nicsim_internal nicsim::ns3_libraries nicsim_test_main)
add_test(NAME ns3 COMMAND nicsim_ns3_tests)

add_executable(nicsim_ns3_host_tests host_test.cpp)
target_link_libraries(nicsim_ns3_host_tests PRIVATE nicsim::ns3 nicsim_test_main)
add_test(NAME ns3_host COMMAND nicsim_ns3_host_tests)
add_test(NAME ns3_host_nanoseconds COMMAND nicsim_ns3_host_tests "~[throughput]")
set_tests_properties(ns3_host_nanoseconds PROPERTIES ENVIRONMENT NICSIM_TEST_NANOSECONDS=1)

# The examples are a project of their own, built against a fresh install.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
set(examples ${CMAKE_CURRENT_BINARY_DIR}/examples)
add_test(NAME ns3_clean COMMAND ${CMAKE_COMMAND} -E rm -rf ${prefix} ${examples})
set_tests_properties(ns3_clean PROPERTIES FIXTURES_SETUP ns3_cleaned)
foreach(component library ns3)
  add_test(NAME ns3_install_${component}
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component ${component} --prefix ${prefix})
  set_tests_properties(ns3_install_${component} PROPERTIES
    FIXTURES_REQUIRED ns3_cleaned FIXTURES_SETUP ns3_installed RESOURCE_LOCK ns3_prefix)
endforeach()
add_test(NAME ns3_examples
  COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${PROJECT_SOURCE_DIR}/bindings/ns3/examples ${examples}
    --build-generator ${CMAKE_GENERATOR}
    --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
set_tests_properties(ns3_examples PROPERTIES FIXTURES_REQUIRED ns3_installed FIXTURES_SETUP ns3_built)

add_test(NAME ns3_incast COMMAND ${examples}/incast)
add_test(NAME ns3_dumbbell COMMAND ${examples}/dumbbell)
set_tests_properties(ns3_incast PROPERTIES
  FIXTURES_REQUIRED ns3_built
  PASS_REGULAR_EXPRESSION "stock ns-3 +512 of 512.*nicsim +[1-4]?[0-9][0-9] of 512.*socket overflows.*socket +512 of 512")
# The bottleneck is full without coalescing, and under half full with the most.
set_tests_properties(ns3_dumbbell PROPERTIES
  FIXTURES_REQUIRED ns3_built
  PASS_REGULAR_EXPRESSION " 0 +1\\.9[0-9] .* 800 +0\\.[1-9][0-9] ")
