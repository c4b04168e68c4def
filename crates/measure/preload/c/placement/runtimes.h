/* The special cases of language runtimes. Each runtime is recognised by a symbol that it exports,
 * whether it is the executable or a library. */
#pragma once

#include "modules.h"

/* Go's scheduler moves its work from thread to thread, so no thread of it is a worker to bind. It
 * also counts CPUs and starts children by raw system calls. */
bool runtime_is_go(const struct module *module);
/* Node.js has several pools in one module: V8's, libuv's and the program's workers. */
bool runtime_is_node(void);
/* The JVM starts its services and the program's threads alike. Only their names tell them apart. */
bool runtime_is_jvm(const struct module *module);
bool runtime_is_jvm_service(const char *thread_name);
/* The `java` command runs the program's main method on a new thread, and only waits for it. */
bool runtime_is_java_launcher(const struct module *module);
/* Whether the executable must find the whole list in its main thread's real mask. */
bool runtime_needs_whole_list(void);
/* In a worker process of joblib, lowers the thread counts that eaves set to that worker's share. */
void runtime_share_thread_counts(void);
