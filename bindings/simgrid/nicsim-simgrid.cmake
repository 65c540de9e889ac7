# Loaded by find_package(nicsim COMPONENTS simgrid).
include(${CMAKE_CURRENT_LIST_DIR}/nicsim-find-simgrid.cmake)
if(TARGET nicsim::libsimgrid)
  include(${CMAKE_CURRENT_LIST_DIR}/nicsim-simgrid-targets.cmake)
else()
  set(nicsim_simgrid_NOT_FOUND_MESSAGE "SimGrid (libsimgrid-dev) was not found")
endif()
