# Defines the target nicsim_ns3 if ns-3 is installed. ns-3's own CMake package is passed over: on
# Debian it names the headers of libxml2 and Python and the libraries of GSL and SQLite, none of
# which libns3-dev installs or these programs use.
include_guard(GLOBAL)

find_path(NS3_INCLUDE_DIR ns3/simulator.h)
set(ns3_libraries)
foreach(module core network internet point-to-point applications traffic-control)
  find_library(NS3_LIBRARY_${module} ns3-${module})
  list(APPEND ns3_libraries ${NS3_LIBRARY_${module}})
endforeach()

if(NS3_INCLUDE_DIR AND NOT ns3_libraries MATCHES NOTFOUND)
  add_library(nicsim_ns3 INTERFACE IMPORTED GLOBAL)
  target_include_directories(nicsim_ns3 INTERFACE ${NS3_INCLUDE_DIR})
  target_link_libraries(nicsim_ns3 INTERFACE ${ns3_libraries})
else()
  message(STATUS "Building without ns-3 (libns3-dev): nothing is compared with it")
endif()
