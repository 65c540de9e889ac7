# Defines nicsim::libsimgrid if SimGrid is installed. Debian ships no CMake package for it.
find_path(SIMGRID_INCLUDE_DIR simgrid/s4u/NetZone.hpp)
find_library(SIMGRID_LIBRARY simgrid HINTS ${SIMGRID_INCLUDE_DIR}/../lib)
if(SIMGRID_INCLUDE_DIR AND SIMGRID_LIBRARY AND NOT TARGET nicsim::libsimgrid)
  add_library(nicsim::libsimgrid UNKNOWN IMPORTED)
  set_target_properties(nicsim::libsimgrid PROPERTIES
    IMPORTED_LOCATION ${SIMGRID_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${SIMGRID_INCLUDE_DIR})
endif()
