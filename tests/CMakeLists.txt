find_package(Catch2 2.13 CONFIG REQUIRED)

# The tests spend their time in the library, and optimising Catch2's macros triples their build.
add_library(nicsim_test_main OBJECT main.cpp)
target_compile_features(nicsim_test_main PUBLIC cxx_std_20)
target_compile_options(nicsim_test_main PUBLIC -O0)
target_compile_options(nicsim_test_main PRIVATE -fno-sanitize=all)
target_link_libraries(nicsim_test_main PUBLIC Catch2::Catch2)

file(GLOB sources CONFIGURE_DEPENDS model/*.cpp)
add_executable(nicsim_tests ${sources})
# Parsing Catch2 and the model's headers is most of the work, for the compiler and for clang-tidy.
set_target_properties(nicsim_tests PROPERTIES UNITY_BUILD ${NICSIM_UNITY} UNITY_BUILD_BATCH_SIZE 20)
target_link_libraries(nicsim_tests PRIVATE nicsim_internal nicsim_test_main)
# The slow tests and the random scenarios each take as long as the rest, so they run beside it.
add_test(NAME model COMMAND nicsim_tests --filenames-as-tags "~[#random_test]~[memory]~[slow]")
add_test(NAME slow COMMAND nicsim_tests "[slow]")
add_test(NAME random COMMAND nicsim_tests --filenames-as-tags "[#random_test]")
# A sanitizer holds on to freed memory.
if(NOT NICSIM_SANITIZE)
  add_test(NAME memory COMMAND nicsim_tests "[memory]")
endif()
add_subdirectory(fuzz)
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
