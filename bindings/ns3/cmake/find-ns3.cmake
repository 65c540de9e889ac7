# Defines the target nicsim::ns3_libraries if ns-3 is installed. ns-3's own CMake package is passed
# over: on Debian it names the headers of libxml2 and Python and the libraries of GSL and SQLite,
# none of which libns3-dev installs or these modules use.
if(TARGET nicsim::ns3_libraries)
  return()
endif()

block()
  find_path(NS3_INCLUDE_DIR ns3/simulator.h)
  set(libraries)
  foreach(module core network internet traffic-control point-to-point csma applications)
    find_library(NS3_LIBRARY_${module} ns3-${module})
    list(APPEND libraries ${NS3_LIBRARY_${module}})
  endforeach()

  if(NS3_INCLUDE_DIR AND NOT libraries MATCHES NOTFOUND)
    add_library(nicsim::ns3_libraries INTERFACE IMPORTED GLOBAL)
    target_include_directories(nicsim::ns3_libraries INTERFACE ${NS3_INCLUDE_DIR})
    target_link_libraries(nicsim::ns3_libraries INTERFACE ${libraries})
  endif()
endblock()
