# Defines nicsim::libsimgrid if SimGrid is installed, with the hook for network factors that 3.32
# has. Debian ships no CMake package for it.
find_path(SIMGRID_INCLUDE_DIR simgrid/kernel/resource/NetworkModelIntf.hpp)
find_library(SIMGRID_LIBRARY simgrid)
if(SIMGRID_INCLUDE_DIR AND SIMGRID_LIBRARY AND NOT TARGET nicsim::libsimgrid)
  add_library(nicsim::libsimgrid UNKNOWN IMPORTED)
  set_target_properties(nicsim::libsimgrid PROPERTIES
    IMPORTED_LOCATION ${SIMGRID_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${SIMGRID_INCLUDE_DIR})
endif()
