find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# scripts/wheel asks for the stable ABI, so that one wheel serves every Python from 3.12 on.
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_core ${abi} NB_STATIC NB_SUPPRESS_WARNINGS
  native/arrays.cpp native/convert.cpp native/curve.cpp native/module.cpp native/policies.cpp
  native/simulation.cpp native/text.cpp)
target_link_libraries(_core PRIVATE nicsim_internal)
target_compile_definitions(_core PRIVATE NICSIM_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION nicsim COMPONENT python)
else()
  # Beside the sources, so that PYTHONPATH=bindings/python:calibration needs no install.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/nicsim)
endif()
