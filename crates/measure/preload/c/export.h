/* Macros for the functions that the preload interposes. */
#pragma once

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)
