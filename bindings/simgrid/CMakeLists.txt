include(GNUInstallDirs)

# Free of SimGrid, so that the Python module can export a platform on any machine.
add_library(nicsim_curve OBJECT message_curve.cpp ping_pong.cpp)
target_link_libraries(nicsim_curve PRIVATE nicsim_internal)
target_include_directories(nicsim_curve PUBLIC include)
set_target_properties(nicsim_curve PROPERTIES
  UNITY_BUILD ${NICSIM_UNITY}
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
if(TARGET _core)
  target_link_libraries(_core PRIVATE nicsim_curve)
endif()

option(NICSIM_SIMGRID "Build the library for S4U programs, if SimGrid is found" ON)
if(NICSIM_SIMGRID)
  include(nicsim-find-simgrid.cmake)
endif()
if(NOT TARGET nicsim::libsimgrid)
  message(STATUS "Building without SimGrid (libsimgrid-dev): there is no nicsim::simgrid")
  return()
endif()

add_library(nicsim_simgrid STATIC cluster.cpp $<TARGET_OBJECTS:nicsim_curve>)
add_library(nicsim::simgrid ALIAS nicsim_simgrid)
set_target_properties(nicsim_simgrid PROPERTIES EXPORT_NAME simgrid POSITION_INDEPENDENT_CODE ON)
target_include_directories(nicsim_simgrid PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(nicsim_simgrid PUBLIC nicsim nicsim::libsimgrid)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nicsim)
install(TARGETS nicsim_simgrid EXPORT nicsim-simgrid-targets COMPONENT library)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT nicsim-simgrid-targets NAMESPACE nicsim:: DESTINATION ${package_dir} COMPONENT library)
install(FILES nicsim-simgrid.cmake nicsim-find-simgrid.cmake DESTINATION ${package_dir}
        COMPONENT library)

if(NICSIM_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/simgrid ${PROJECT_BINARY_DIR}/tests/simgrid)
endif()
