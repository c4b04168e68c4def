/* The markers as Fortran calls them: in lower case with an underscore, and with a string's length
 * after the other arguments. That is an int or a size_t, whose low half is the same. */
#include "likwid.h"

#pragma GCC visibility push(default)

/* One byte more than a name may have, so that eaves refuses a longer one and does not cut it. */
enum { ROOM = 4096 + 2 };

static const char *c_string(char copy[ROOM], const char *text, int length)
{
    while (length > 0 && text[length - 1] == ' ')
        length--;
    length = length < 0 ? 0 : length < ROOM ? length : ROOM - 1;
    memcpy(copy, text, (size_t)length);
    copy[length] = 0;
    return copy;
}

#define PLAIN(name, function) \
    void name##_(void)        \
    {                         \
        function();           \
    }
#define NAMED(name, function)                   \
    void name##_(const char *text, int length)  \
    {                                           \
        char copy[ROOM];                        \
        function(c_string(copy, text, length)); \
    }
#define FAMILY(name, function)                            \
    PLAIN(name##init, function##Init)                     \
    PLAIN(name##threadinit, function##ThreadInit)         \
    NAMED(name##registerregion, function##RegisterRegion) \
    NAMED(name##startregion, function##StartRegion)       \
    NAMED(name##stopregion, function##StopRegion)         \
    NAMED(name##resetregion, function##ResetRegion)       \
    PLAIN(name##nextgroup, function##NextGroup)           \
    NAMED(name##writefile, function##WriteFile)           \
    PLAIN(name##close, function##Close)

FAMILY(likwid_marker, likwid_marker)
#ifndef WITHOUT_GPUS
FAMILY(likwid_nvmarker, nvmon_marker)
FAMILY(likwid_rocmmarker, rocmon_marker)
#endif

void likwid_markergetregion_(const char *text, int *room, double *events, double *seconds, int *calls,
                             int length)
{
    char copy[ROOM];
    likwid_markerGetRegion(c_string(copy, text, length), room, events, seconds, calls);
}
