include(GNUInstallDirs)
include(cmake/find-ns3.cmake)
if(NOT TARGET nicsim::ns3_libraries)
  message(STATUS "Building without ns-3 (libns3-dev): no adapter, and nothing is compared with it")
  return()
endif()

add_library(nicsim_ns3 STATIC bridge.cpp helper.cpp socket_factories.cpp)
add_library(nicsim::ns3 ALIAS nicsim_ns3)
# ns-3's headers take most of the time to compile.
set_target_properties(nicsim_ns3 PROPERTIES
  EXPORT_NAME ns3 UNITY_BUILD ${NICSIM_UNITY} POSITION_INDEPENDENT_CODE ON)
target_include_directories(nicsim_ns3 PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_options(nicsim_ns3 PRIVATE
  $<$<CONFIG:Release>:-O2> $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
target_link_libraries(nicsim_ns3 PUBLIC nicsim nicsim::ns3_libraries)

# The tests build these against an install. Here they are built on request.
add_subdirectory(examples EXCLUDE_FROM_ALL)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nicsim)
install(TARGETS nicsim_ns3 EXPORT nicsim-ns3-targets COMPONENT ns3)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT ns3)
install(EXPORT nicsim-ns3-targets NAMESPACE nicsim:: DESTINATION ${package_dir} COMPONENT ns3)
install(FILES cmake/find-ns3.cmake cmake/nicsim-ns3.cmake DESTINATION ${package_dir} COMPONENT ns3)
