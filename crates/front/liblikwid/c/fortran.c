/* The Fortran entry points of the markers. Their names are in lower case with a trailing underscore,
 * and a string's length follows the other arguments. The length is an int or a size_t, and only
 * its low half is read. */
#include "likwid.h"

#pragma GCC visibility push(default)

/* This is one byte more than a name may have, so that eaves rejects a longer name in place of
 * truncating it. */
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
