# The program behind `nicsim emulate`.
add_executable(nicsim-emulator duplex.cpp flows.cpp main.cpp relay.cpp tap.cpp)
target_link_libraries(nicsim-emulator PRIVATE nicsim_internal)
set_target_properties(nicsim-emulator PROPERTIES UNITY_BUILD ${NICSIM_UNITY})

if(SKBUILD)
  install(TARGETS nicsim-emulator RUNTIME DESTINATION nicsim COMPONENT python)
else()
  # Beside the module, where `nicsim emulate` looks for it.
  set_target_properties(nicsim-emulator PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/bindings/python/nicsim)
endif()
add_dependencies(_core nicsim-emulator)
