find_package(Catch2 2.13 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS model/*.cpp)
add_executable(nicsim_tests ${sources})
target_link_libraries(nicsim_tests PRIVATE nicsim_internal Catch2::Catch2)
target_compile_options(nicsim_tests PRIVATE -O0)  # They take far longer to compile than to run.
target_precompile_headers(nicsim_tests PRIVATE <catch2/catch.hpp>)
set_source_files_properties(model/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
add_test(NAME model COMMAND nicsim_tests)
add_subdirectory(ns3)

# A program outside this build could not link a library that needs the sanitizers' runtime.
if(NOT NICSIM_SANITIZE)
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
  add_test(NAME install
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component library --prefix ${prefix})
  add_test(NAME embedding
    COMMAND ${CMAKE_CTEST_COMMAND}
      --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/embedding ${CMAKE_CURRENT_BINARY_DIR}/embedding
      --build-generator ${CMAKE_GENERATOR}
      --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      --test-command coalescing)
  set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(embedding PROPERTIES
    FIXTURES_REQUIRED installed
    PASS_REGULAR_EXPRESSION "rx_usecs 50: [1-9][0-9.]* interrupts/s")
endif()
