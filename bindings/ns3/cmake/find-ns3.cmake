# Defines the target nicsim::ns3_libraries if ns-3 is installed. ns-3's own CMake package is passed
# over: on Debian it names the headers of libxml2 and Python and the libraries of GSL and SQLite,
# none of which libns3-dev installs or these modules use.
if(TARGET nicsim::ns3_libraries)
  return()
endif()

include(CheckCXXSourceCompiles)

block()
  find_path(NS3_INCLUDE_DIR ns3/simulator.h)
  if(NOT NS3_INCLUDE_DIR)
    return()
  endif()

  # Only beside the headers: another release's libraries would link, and then crash.
  cmake_path(GET NS3_INCLUDE_DIR PARENT_PATH prefix)
  set(directories ${prefix}/lib/${CMAKE_LIBRARY_ARCHITECTURE} ${prefix}/lib64 ${prefix}/lib)
  set(libraries)
  foreach(module core network internet traffic-control point-to-point csma applications)
    # A build of one's own has the release and the profile in its names: libns3.44-core-default.so.
    set(names ns3-${module})
    foreach(directory ${directories})
      file(GLOB files RELATIVE ${directory} ${directory}/libns3*-${module}*)
      list(FILTER files INCLUDE REGEX "-${module}(-(default|debug|optimized))?\\.(so|dylib)$")
      list(APPEND names ${files})
    endforeach()
    find_library(NS3_LIBRARY_${module} NAMES ${names} PATHS ${directories} NO_DEFAULT_PATH)
    if(NOT NS3_LIBRARY_${module})
      message(WARNING "ns-3's headers are in ${NS3_INCLUDE_DIR}, but its module ${module} is not "
                      "under ${prefix}. Set NS3_LIBRARY_${module} to that release's library.")
      return()
    endif()
    list(APPEND libraries ${NS3_LIBRARY_${module}})
  endforeach()

  # ns-3 needs C++23 from 3.46.
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_REQUIRED_INCLUDES ${NS3_INCLUDE_DIR})
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_source_compiles("#include <ns3/tcp-socket-base.h>" NS3_TAKES_CXX20)

  add_library(nicsim::ns3_libraries INTERFACE IMPORTED GLOBAL)
  target_include_directories(nicsim::ns3_libraries INTERFACE ${NS3_INCLUDE_DIR})
  target_link_libraries(nicsim::ns3_libraries INTERFACE ${libraries})
  if(NOT NS3_TAKES_CXX20)
    target_compile_features(nicsim::ns3_libraries INTERFACE cxx_std_23)
  endif()
endblock()
