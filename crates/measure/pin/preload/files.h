#pragma once

#include <stddef.h>

/* Reads as much of a file as fits, and ends it with a NUL. Gives its length, or 0. */
size_t read_text(const char *path, char *text, size_t size);
