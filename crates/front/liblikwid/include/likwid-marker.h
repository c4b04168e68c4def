/* LIKWID's marker macros, as implemented by eaves.
 *
 *     cc -DLIKWID_PERFMON app.c -llikwid
 *     eaves stat -g FLOPS_DP -m -- ./a.out
 *
 * Without -DLIKWID_PERFMON they expand to nothing, and no library is needed.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef LIKWID_MARKER_H
#define LIKWID_MARKER_H

#if defined(LIKWID_PERFMON) || defined(LIKWID_NVMON) || defined(LIKWID_ROCMON)
#include "likwid.h"
#endif

#ifdef LIKWID_PERFMON
#define EAVES_IF_PERFMON(call) call
#else
#define EAVES_IF_PERFMON(call)
#endif

#define LIKWID_MARKER_INIT EAVES_IF_PERFMON(likwid_markerInit())
#define LIKWID_MARKER_THREADINIT EAVES_IF_PERFMON(likwid_markerThreadInit())
#define LIKWID_MARKER_REGISTER(region) EAVES_IF_PERFMON(likwid_markerRegisterRegion(region))
#define LIKWID_MARKER_START(region) EAVES_IF_PERFMON(likwid_markerStartRegion(region))
#define LIKWID_MARKER_STOP(region) EAVES_IF_PERFMON(likwid_markerStopRegion(region))
#define LIKWID_MARKER_RESET(region) EAVES_IF_PERFMON(likwid_markerResetRegion(region))
#define LIKWID_MARKER_GET(region, length, events, seconds, calls) \
    EAVES_IF_PERFMON(likwid_markerGetRegion(region, length, events, seconds, calls))
#define LIKWID_MARKER_SWITCH EAVES_IF_PERFMON(likwid_markerNextGroup())
#define LIKWID_MARKER_WRITE_FILE(path) EAVES_IF_PERFMON(likwid_markerWriteFile(path))
#define LIKWID_MARKER_CLOSE EAVES_IF_PERFMON(likwid_markerClose())

/* eaves counts nothing on a GPU. These compile, warn once, and measure nothing. */
#ifdef LIKWID_NVMON
#define EAVES_IF_NVMON(call) call
#else
#define EAVES_IF_NVMON(call)
#endif
#ifdef LIKWID_ROCMON
#define EAVES_IF_ROCMON(call) call
#else
#define EAVES_IF_ROCMON(call)
#endif

#define LIKWID_NVMARKER_INIT EAVES_IF_NVMON(likwid_gpuMarkerInit())
#define LIKWID_NVMARKER_THREADINIT EAVES_IF_NVMON(likwid_gpuMarkerThreadInit())
#define LIKWID_NVMARKER_REGISTER(region) EAVES_IF_NVMON(likwid_gpuMarkerRegisterRegion(region))
#define LIKWID_NVMARKER_START(region) EAVES_IF_NVMON(likwid_gpuMarkerStartRegion(region))
#define LIKWID_NVMARKER_STOP(region) EAVES_IF_NVMON(likwid_gpuMarkerStopRegion(region))
#define LIKWID_NVMARKER_RESET(region) EAVES_IF_NVMON(likwid_gpuMarkerResetRegion(region))
#define LIKWID_NVMARKER_GET(region, gpus, length, events, seconds, calls) \
    EAVES_IF_NVMON(likwid_gpuMarkerGetRegion(region, gpus, length, events, seconds, calls))
#define LIKWID_NVMARKER_SWITCH EAVES_IF_NVMON(likwid_gpuMarkerNextGroup())
#define LIKWID_NVMARKER_WRITE_FILE(path) EAVES_IF_NVMON(likwid_gpuMarkerWriteFile(path))
#define LIKWID_NVMARKER_CLOSE EAVES_IF_NVMON(likwid_gpuMarkerClose())

#define NVMON_MARKER_INIT EAVES_IF_NVMON(nvmon_markerInit())
#define NVMON_MARKER_THREADINIT EAVES_IF_NVMON(nvmon_markerThreadInit())
#define NVMON_MARKER_REGISTER(region) EAVES_IF_NVMON(nvmon_markerRegisterRegion(region))
#define NVMON_MARKER_START(region) EAVES_IF_NVMON(nvmon_markerStartRegion(region))
#define NVMON_MARKER_STOP(region) EAVES_IF_NVMON(nvmon_markerStopRegion(region))
#define NVMON_MARKER_RESET(region) EAVES_IF_NVMON(nvmon_markerResetRegion(region))
#define NVMON_MARKER_GET(region, gpus, length, events, seconds, calls) \
    EAVES_IF_NVMON(nvmon_markerGetRegion(region, gpus, length, events, seconds, calls))
#define NVMON_MARKER_SWITCH EAVES_IF_NVMON(nvmon_markerNextGroup())
#define NVMON_MARKER_WRITE_FILE(path) EAVES_IF_NVMON(nvmon_markerWriteFile(path))
#define NVMON_MARKER_CLOSE EAVES_IF_NVMON(nvmon_markerClose())

#define ROCMON_MARKER_INIT EAVES_IF_ROCMON(rocmon_markerInit())
#define ROCMON_MARKER_THREADINIT EAVES_IF_ROCMON(rocmon_markerThreadInit())
#define ROCMON_MARKER_REGISTER(region) EAVES_IF_ROCMON(rocmon_markerRegisterRegion(region))
#define ROCMON_MARKER_START(region) EAVES_IF_ROCMON(rocmon_markerStartRegion(region))
#define ROCMON_MARKER_STOP(region) EAVES_IF_ROCMON(rocmon_markerStopRegion(region))
#define ROCMON_MARKER_RESET(region) EAVES_IF_ROCMON(rocmon_markerResetRegion(region))
#define ROCMON_MARKER_GET(region, gpus, length, events, seconds, calls) \
    EAVES_IF_ROCMON(rocmon_markerGetRegion(region, gpus, length, events, seconds, calls))
#define ROCMON_MARKER_SWITCH EAVES_IF_ROCMON(rocmon_markerNextGroup())
#define ROCMON_MARKER_WRITE_FILE(path) EAVES_IF_ROCMON(rocmon_markerWriteFile(path))
#define ROCMON_MARKER_CLOSE EAVES_IF_ROCMON(rocmon_markerClose())

#endif
