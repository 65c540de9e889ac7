# The probe kit. It builds alone too: cmake -S calibration/probe -B build-probe
#
#   base/     errors, clocks, signals, JSON and quantiles
#   host/     reading a host, and changing it with an undo file
#   run/      one run of one trial: its sockets and the two measuring loops
#   session/  many runs: the plan, the two ends' dialogue, the verdict and the trace
cmake_minimum_required(VERSION 3.25)
project(nicsim_probe LANGUAGES C)

add_library(nicsim_probe_parts STATIC
  base/error.c
  base/json.c
  base/samples.c
  base/signals.c
  base/util.c
  host/bpf.c
  host/btf.c
  host/cgroup.c
  host/changes.c
  host/counters.c
  host/cpus.c
  host/device.c
  host/knobs.c
  host/netlink.c
  host/noise.c
  host/path.c
  host/snapshot.c
  host/tool.c
  host/tracepoints.c
  host/xdp.c
  run/company.c
  run/control.c
  run/machine.c
  run/reader_packet.c
  run/reader_xdp.c
  run/receiver.c
  run/sender.c
  run/stamps.c
  run/trial.c
  run/udp.c
  run/uring.c
  session/driver.c
  session/lab.c
  session/meet.c
  session/networks.c
  session/plan.c
  session/reflector.c
  session/relay.c
  session/remote.c
  session/series.c
  session/trace.c
  session/wire.c
  options.c)
add_executable(nicsim-probe main.c)
set_target_properties(nicsim_probe_parts nicsim-probe PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
target_include_directories(nicsim_probe_parts PUBLIC .)
target_compile_definitions(nicsim_probe_parts PUBLIC _GNU_SOURCE)
# Optimised in every build type: its own loops are part of what it measures.
target_compile_options(nicsim_probe_parts PUBLIC -O2 -Wall -Wextra -Wshadow -Wconversion)
target_link_libraries(nicsim_probe_parts PUBLIC m)
target_link_libraries(nicsim-probe PRIVATE nicsim_probe_parts)

include(CheckLinkerFlag)
check_linker_flag(C -static NICSIM_STATIC_LIBC)
if(NICSIM_STATIC_LIBC AND NOT NICSIM_SANITIZE)
  target_link_options(nicsim-probe PRIVATE -static)
else()
  message(STATUS "nicsim-probe is linked dynamically, so it may not run on another host")
endif()

if(SKBUILD)
  install(TARGETS nicsim-probe RUNTIME DESTINATION nicsim COMPONENT python)
elseif(NICSIM_PYTHON)
  # Beside the module, where `nicsim probe` looks for it.
  set_target_properties(nicsim-probe PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bindings/python/nicsim)
endif()
if(TARGET _core)
  add_dependencies(_core nicsim-probe)
endif()
