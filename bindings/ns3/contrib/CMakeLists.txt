# The adapter as a module of ns-3. Link this directory into its tree:
#   ln -s /path/to/nicsim/bindings/ns3/contrib contrib/nicsim
find_package(nicsim REQUIRED)
file(REAL_PATH ${CMAKE_CURRENT_SOURCE_DIR} here)
cmake_path(GET here PARENT_PATH adapter)

include_directories(${adapter}/include)
build_lib(
  LIBNAME nicsim
  SOURCE_FILES ${adapter}/bridge.cpp ${adapter}/helper.cpp ${adapter}/socket_factories.cpp
  HEADER_FILES nicsim-helper.h
  LIBRARIES_TO_LINK ${libinternet} ${libtraffic-control} nicsim::nicsim)
target_include_directories(${libnicsim} PUBLIC $<BUILD_INTERFACE:${adapter}/include>)
target_compile_features(${libnicsim} PUBLIC cxx_std_20)
# Older releases compile a module's sources in a target of their own, and their headers as C++17.
if(TARGET ${libnicsim}-obj)
  target_link_libraries(${libnicsim}-obj PRIVATE nicsim::nicsim)
  set_target_properties(${libnicsim}-obj PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
