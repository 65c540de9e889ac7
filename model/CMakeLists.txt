include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_package(Boost 1.74 CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS i18n uc)
find_package(Threads REQUIRED)
# toml++'s own CMake target may link a shared library, which a wheel would then depend on.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
set(set_up_and_report "^(config|report|scenario)/|^run/(capture/)?[^/]*$|^base/text|^host/(islands|partition)")
set(path_sources ${sources})
list(FILTER path_sources EXCLUDE REGEX "${set_up_and_report}")
list(FILTER sources INCLUDE REGEX "${set_up_and_report}")

add_library(nicsim_path OBJECT ${path_sources})
add_library(nicsim STATIC ${sources} $<TARGET_OBJECTS:nicsim_path>)
add_library(nicsim::nicsim ALIAS nicsim)

# Compiling related sources as one unit lets the packet path inline across files, and builds in a
# third of the time.
option(NICSIM_UNITY "Compile related sources together" ON)
foreach(source IN LISTS sources path_sources)
  set(group path)
  if(source MATCHES "^(config/settle|report)/|^run/[^/]*$|^host/(islands|partition)")
    set(group run)
  elseif(source MATCHES "/(decode|toml)\\.cpp$")
    set(group toml)
  elseif(source MATCHES "^base/text")
    set(group scenario)
  elseif(source MATCHES "^(config|qdisc|run/capture|run/embedded|scenario)/")
    string(MAKE_C_IDENTIFIER ${CMAKE_MATCH_1} group)
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

foreach(target nicsim nicsim_path)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${NICSIM_UNITY}
    UNITY_BUILD_MODE GROUP
    POSITION_INDEPENDENT_CODE ON
    # Otherwise position-independent code may not inline calls, in case another library replaces them.
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} ${TOMLPLUSPLUS_INCLUDE_DIR})
endforeach()
# GCC otherwise stops inlining once so large a unit has grown by 40%.
target_compile_options(nicsim_path PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
# A vector load of two fields that were just stored one by one stalls until both stores finish.
target_compile_options(nicsim_path PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
# The rest runs once a scenario, and is not worth twice the time to compile.
target_compile_options(nicsim PRIVATE $<$<CONFIG:Release>:-O1>)
if(NICSIM_SANITIZE)
  target_compile_options(nicsim_path PRIVATE -O1)
endif()
target_link_libraries(nicsim PRIVATE ICU::i18n ICU::uc Threads::Threads)

# For tests and benchmarks, which see the private headers.
add_library(nicsim_internal INTERFACE)
target_link_libraries(nicsim_internal INTERFACE nicsim Threads::Threads)
target_include_directories(nicsim_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(nicsim_internal SYSTEM INTERFACE ${Boost_INCLUDE_DIRS})

option(NICSIM_PCAP "Replay captures, if libpcap and zlib are found" ON)
find_path(PCAP_INCLUDE_DIR pcap/pcap.h)
find_library(PCAP_LIBRARY pcap)
find_package(ZLIB QUIET)
if(NICSIM_PCAP AND PCAP_INCLUDE_DIR AND PCAP_LIBRARY AND ZLIB_FOUND)
  target_compile_definitions(nicsim PRIVATE NICSIM_HAVE_PCAP)
  target_compile_definitions(nicsim_internal INTERFACE NICSIM_HAVE_PCAP)
  target_include_directories(nicsim SYSTEM PRIVATE ${PCAP_INCLUDE_DIR} ${ZLIB_INCLUDE_DIRS})
  target_link_libraries(nicsim PRIVATE ${PCAP_LIBRARY} ${ZLIB_LIBRARIES})
else()
  message(STATUS "Building without libpcap and zlib: captures cannot be replayed")
endif()

# The bundled scenarios, profiles, testbeds and drivers.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE scenarios CONFIGURE_DEPENDS ${root}/scenarios/*.toml)
file(GLOB calibration CONFIGURE_DEPENDS
  ${root}/calibration/profiles/*.toml
  ${root}/calibration/testbeds/*/scenario.toml
  ${root}/calibration/testbeds/*/profile.toml
  ${root}/calibration/testbeds/*/*.csv)
file(GLOB drivers CONFIGURE_DEPENDS drivers/*.toml)
set(bundled ${calibration} ${drivers} ${scenarios})
# Rewritten only when it changes, so removing a file rebuilds the bundle too.
set(listing ${CMAKE_CURRENT_BINARY_DIR}/bundle.txt)
file(CONFIGURE OUTPUT ${listing} CONTENT "@bundled@" @ONLY)
add_custom_command(
  OUTPUT bundle.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DLISTING=${listing} -DOUTPUT=bundle.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/bundle.cmake
  DEPENDS ${bundled} ${listing} cmake/bundle.cmake
  COMMENT "Bundling scenarios and profiles"
  VERBATIM)
target_sources(nicsim PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/bundle.cpp)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nicsim)
# A program written against one release works with every later one.
write_basic_package_version_file(nicsim-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS nicsim EXPORT nicsim-targets COMPONENT library)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT nicsim-targets NAMESPACE nicsim:: DESTINATION ${package_dir} COMPONENT library)
install(FILES cmake/nicsim-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/nicsim-config-version.cmake
        DESTINATION ${package_dir} COMPONENT library)
