/* Uses the GPU markers of every LIKWID release, around a CPU region. */
#include <likwid-marker.h>

#define USE(prefix)                                                          \
    prefix##_INIT;                                                           \
    prefix##_THREADINIT;                                                     \
    prefix##_REGISTER("gpu");                                                \
    prefix##_START("gpu");                                                   \
    prefix##_STOP("gpu");                                                    \
    prefix##_GET("gpu", &gpus, &length, &events, &seconds, &calls);          \
    prefix##_RESET("gpu");                                                   \
    prefix##_SWITCH;                                                         \
    prefix##_WRITE_FILE("unwritten");                                        \
    prefix##_CLOSE

int main(void)
{
    int gpus = 1, length = 1, calls = 0;
    double *events = 0, seconds = 0;
    (void)calls, (void)events, (void)seconds;
    LIKWID_MARKER_START("cpu");
    USE(LIKWID_NVMARKER);
    USE(NVMON_MARKER);
    USE(ROCMON_MARKER);
    LIKWID_MARKER_STOP("cpu");
    return gpus + length;
}
