/* What compiled programs have taken from eaves.h. It must compile against every later one. */
#include <eaves.h>
#include <stddef.h>

typedef void (*marker)(void **, const char *);
typedef int (*reader)(void **, const char *, const char *, double *);

#define SLOT(index, name, type)                                                                \
    _Static_assert(offsetof(struct eaves_functions, name) == index * sizeof(marker), #name); \
    _Static_assert(_Generic(eaves_functions->name, type: 1, default: 0), #name)

SLOT(0, start, marker);
SLOT(1, stop, marker);
SLOT(2, start_process, marker);
SLOT(3, stop_process, marker);
SLOT(4, register_region, marker);
SLOT(5, reset, marker);
SLOT(6, read, reader);

_Static_assert(EAVES_OK == 0 && EAVES_OFF == 1 && EAVES_NO_REGION == 2 && EAVES_UNAVAILABLE == 3, "codes");
