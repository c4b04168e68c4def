/* The interface for forwarding calls to the eaves server, which knows the machine and does the
 * counting. Each message carries the name of the calling function. The server is in
 * crates/front/likwid/src/library/. */
#ifndef ASK_H
#define ASK_H

#include <stddef.h>
#include <stdint.h>

/* The highest limits that Linux can be configured with. */
enum { MAX_CPUS = 8192, MAX_NODES = 1024 };

struct reply {
    int error; /* 0, or a negative errno whose cause has already been printed */
    char *next, *end;
    struct block *blocks;
};

/* Sends a call. Each letter of `form` consumes arguments:
 * i an int, u a uint64_t, s a string or NULL,
 * I an int and that many ints, D an int and that many doubles. */
struct reply ask(const char *function, const char *form, ...);

/* These read the reply's next field. Past its end they return 0, NaN and "". */
int64_t take_number(struct reply *);
double take_real(struct reply *);
char *take_text(struct reply *);
/* Reads a length, and returns zeroed memory for that many items, which is freed with the reply. */
void *take_room(struct reply *, uint32_t *length, size_t item_bytes);
/* Copies as much of a list as fits. Returns the number of ids copied, or the reply's error. */
int take_ids(struct reply *, int *ids, int room);
void release(struct reply *);

/* These release the reply. */
int as_status(struct reply);     /* its first field, or its error */
uint64_t as_clock(struct reply); /* 0 after an error */
double as_real(struct reply);    /* NaN after an error */
char *as_copy(struct reply);     /* for the caller to free; NULL after an error */
char *as_kept(struct reply);     /* never freed; NULL after an error */

#define ASK(...) ask(__func__, __VA_ARGS__)

/* Prints the cause, once for each function and cause. Returns -error. */
int refuse(const char *function, int error, const char *cause);

/* Returns a connected socket or -1; see connect.c. */
int connect_to_eaves(void);

/* Makes sure that eaves has read the machine as this process sees it. */
int need_topology(void);

/* If markers report to eaves, this registers the run's events as the groups of perfmon_*. */
void describe_marked_run(void);

#endif
