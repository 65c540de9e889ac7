# Each fuzzer is a test that replays its corpus. With NICSIM_FUZZ, which scripts/fuzz sets, libFuzzer
# takes the place of replay.c.
enable_language(C)

function(add_fuzzer name source library)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE ${library})
  if(NICSIM_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
  endif()
  file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${corpus})
endfunction()

add_fuzzer(scenario scenario.cpp nicsim_internal)
if(LINUX)
  add_fuzzer(capture capture.cpp nicsim_internal)
  target_sources(fuzz_capture PRIVATE ${PROJECT_SOURCE_DIR}/bindings/emulator/flows.cpp)
  target_include_directories(fuzz_capture PRIVATE ${PROJECT_SOURCE_DIR}/bindings/emulator)
endif()
if(TARGET nicsim_probe_parts)
  add_fuzzer(probe probe.c nicsim_probe_parts)
endif()
if(NICSIM_FUZZ)
  # No fuzzer simulates, and the packet path would take most of the time to compile.
  target_compile_options(nicsim_path PRIVATE -O0 -fno-sanitize=all)
endif()
