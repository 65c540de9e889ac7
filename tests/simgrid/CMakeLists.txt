add_executable(nicsim_s4u_ping_pong s4u_ping_pong.cpp)
target_link_libraries(nicsim_s4u_ping_pong PRIVATE nicsim::simgrid)
foreach(variant interrupts coalescing)
  add_test(NAME simgrid_${variant} COMMAND nicsim_s4u_ping_pong ${variant})
endforeach()

# Other projects build these. Listing them here puts them in the compilation database, for the lints.
set(examples ${PROJECT_SOURCE_DIR}/bindings/simgrid/examples)
enable_language(C)
add_library(nicsim_simgrid_linted OBJECT EXCLUDE_FROM_ALL
  ping_pong.c ${examples}/allreduce.c ${examples}/incast.cpp)
target_link_libraries(nicsim_simgrid_linted PRIVATE nicsim::simgrid)
target_include_directories(nicsim_simgrid_linted SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR}/smpi)

if(NOT NICSIM_SANITIZE)
  add_test(NAME simgrid_embedding
    COMMAND ${CMAKE_CTEST_COMMAND}
      --build-and-test ${examples} ${CMAKE_CURRENT_BINARY_DIR}/embedding
      --build-generator ${CMAKE_GENERATOR}
      --build-options -DCMAKE_PREFIX_PATH=${PROJECT_BINARY_DIR}/tests/installed
                      -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      --test-command incast)
  # 8 MB and their headers take 6.8 ms at 10 Gbit/s, and the hosts add a little.
  set_tests_properties(simgrid_embedding PROPERTIES
    FIXTURES_REQUIRED installed
    PASS_REGULAR_EXPRESSION "all arrived after (6\\.[89]|7\\.[0-3])[0-9]* ms")
endif()
