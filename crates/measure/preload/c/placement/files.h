/* Reads small files without the C library. */
#pragma once

#include <stddef.h>

/* Reads as much of a file as fits, and adds a NUL. Returns the length, or 0 on failure. */
size_t read_text(const char *path, char *text, size_t size);
