/* This header comes before every source of a preload, so that it uses only symbols that every C
 * library has. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <features.h>

/* From 2.38 on, glibc would turn strtol and sscanf into functions of other names. */
#undef __GLIBC_USE_C2X_STRTOL
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#define __GLIBC_USE_C23_STRTOL 0
