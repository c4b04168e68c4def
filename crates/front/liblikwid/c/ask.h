/* Questions to eaves, which knows the machine and does the counting. A question is named after the
 * function that asks it. The other end is crates/front/likwid/src/library/. */
#ifndef ASK_H
#define ASK_H

#include <stddef.h>
#include <stdint.h>

/* The most that Linux can be built for. */
enum { MAX_CPUS = 8192, MAX_NODES = 1024 };

struct reply {
    int error; /* 0 or a negative errno, whose cause the user has been told */
    char *next, *end;
    struct block *blocks;
};

/* Each letter of the form takes arguments: i an int, u a uint64_t, s a string or NULL,
 * I an int and that many ints, D an int and that many doubles. */
struct reply ask(const char *function, const char *form, ...);

/* The reply's next field. Past its end they give 0, NaN and "". */
int64_t take_number(struct reply *);
double take_real(struct reply *);
char *take_text(struct reply *);
/* Reads a length, and gives zeroed room for that many items, which lasts as long as the reply. */
void *take_room(struct reply *, uint32_t *length, size_t item_bytes);
/* Copies a list, as far as it fits. Gives how many ids that were, or the reply's error. */
int take_ids(struct reply *, int *ids, int room);
void release(struct reply *);

/* These release the reply. */
int as_status(struct reply);     /* its first field, or its error */
uint64_t as_clock(struct reply); /* 0 after an error */
double as_real(struct reply);    /* NaN after an error */
char *as_copy(struct reply);     /* for the caller to free; NULL after an error */
char *as_kept(struct reply);     /* never freed; NULL after an error */

#define ASK(...) ask(__func__, __VA_ARGS__)

/* Tells the user, once for each function and cause. Gives -error. */
int refuse(const char *function, int error, const char *cause);

/* A connected socket or -1; see connect.c. */
int connect_to_eaves(void);

/* Makes sure that eaves has read the machine as this process sees it. */
int need_topology(void);

/* Once markers report to eaves, makes the run's events the groups of perfmon_*. */
void describe_marked_run(void);

#endif
