/* Sends a call to the server and decodes its reply.
 *
 * A message is its length in four bytes, followed by fields that each end with a zero byte. Integers
 * are decimal. A double is sent as its bit pattern, so that the locale cannot affect it. */
#define _GNU_SOURCE
#include "ask.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct block {
    struct block *next;
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int channel = -1;
static ino_t channel_inode;

/* The program may have closed the descriptor and reused its number for a file of its own. */
static int is_connected(void)
{
    struct stat found;
    return channel >= 0 && !fstat(channel, &found) && S_ISSOCK(found.st_mode) &&
           found.st_ino == channel_inode;
}

static void disconnect(void)
{
    if (is_connected())
        close(channel);
    channel = -1;
}

static void after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    disconnect();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

static void *allocate(struct block **list, size_t bytes)
{
    struct block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = *list;
    *list = block;
    return block->bytes;
}

/* Interned strings: each distinct text is copied once and never freed. */
static char *keep(const char *text, int *is_new)
{
    static struct block *kept;
    pthread_mutex_lock(&lock);
    struct block *found = kept;
    while (found && strcmp(found->bytes, text))
        found = found->next;
    char *copy = found ? found->bytes : allocate(&kept, strlen(text) + 1);
    *is_new = !found && copy;
    if (*is_new)
        strcpy(copy, text);
    pthread_mutex_unlock(&lock);
    return copy;
}

int refuse(const char *function, int error, const char *cause)
{
    char message[2048];
    int is_new;
    snprintf(message, sizeof message, "eaves: %s: %s", function, cause);
    keep(message, &is_new);
    if (is_new)
        fprintf(stderr, "%s\n", message);
    return -error;
}

static void put_fields(FILE *out, const char *form, va_list arguments)
{
    for (; *form; form++) {
        if (*form == 's') {
            const char *text = va_arg(arguments, const char *);
            fprintf(out, "%s%c", text ? text : "", 0);
            continue;
        }
        int64_t number = *form == 'u' ? (int64_t)va_arg(arguments, uint64_t) : va_arg(arguments, int);
        const void *items = strchr("ID", *form) ? va_arg(arguments, const void *) : NULL;
        fprintf(out, "%" PRId64 "%c", number, 0);
        for (int64_t i = 0; items && i < number; i++) {
            int64_t item;
            if (*form == 'I')
                item = ((const int *)items)[i];
            else
                memcpy(&item, (const double *)items + i, sizeof item);
            fprintf(out, "%" PRId64 "%c", item, 0);
        }
    }
}

static int transfer(void *start, size_t bytes, int is_sending)
{
    for (char *next = start; bytes;) {
        ssize_t moved = is_sending ? send(channel, next, bytes, MSG_NOSIGNAL) : recv(channel, next, bytes, 0);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return 0;
        next += moved;
        bytes -= (size_t)moved;
    }
    return 1;
}

static int exchange(char *question, size_t bytes, struct reply *reply)
{
    if (!is_connected()) {
        struct stat made;
        channel = connect_to_eaves();
        if (channel < 0 || fstat(channel, &made))
            return 0;
        channel_inode = made.st_ino;
    }
    uint32_t length = (uint32_t)(bytes - sizeof length);
    memcpy(question, &length, sizeof length);
    if (!transfer(question, bytes, 1) || !transfer(&length, sizeof length, 0) ||
        !(reply->next = allocate(&reply->blocks, (size_t)length + 1)) ||
        !transfer(reply->next, length, 0)) {
        disconnect();
        return 0;
    }
    reply->end = reply->next + length;
    return 1;
}

struct reply ask(const char *function, const char *form, ...)
{
    struct reply reply = {0};
    char *question = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&question, &bytes);
    if (out) {
        va_list arguments;
        va_start(arguments, form);
        fprintf(out, "size%s%c", function, 0);
        put_fields(out, form, arguments);
        va_end(arguments);
    }
    if (!out || fclose(out)) {
        free(question);
        return (struct reply){.error = refuse(function, ENOMEM, "out of memory")};
    }

    int old_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old_state);
    pthread_mutex_lock(&lock);
    int is_answered = exchange(question, bytes, &reply);
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(old_state, NULL);
    free(question);

    int error = is_answered ? (int)take_number(&reply) : EIO;
    const char *remark = is_answered ? take_text(&reply) :
        "eaves does not answer\n  fix: keep bin/eaves beside this library's directory, as `eaves sdk install PREFIX --likwid` puts it";
    if (*remark)
        refuse(function, error, remark);
    if (error)
        release(&reply);
    reply.error = -error;
    return reply;
}

char *take_text(struct reply *reply)
{
    static char nothing[1];
    if (reply->next >= reply->end)
        return nothing;
    char *text = reply->next;
    reply->next += strlen(text) + 1;
    return text;
}

int64_t take_number(struct reply *reply)
{
    return strtoll(take_text(reply), NULL, 10);
}

double take_real(struct reply *reply)
{
    double real = NAN;
    if (reply->next < reply->end)
        memcpy(&real, &(int64_t){take_number(reply)}, sizeof real);
    return real;
}

void *take_room(struct reply *reply, uint32_t *length, size_t item_bytes)
{
    *length = (uint32_t)take_number(reply);
    void *room = allocate(&reply->blocks, *length * item_bytes);
    if (!room) {
        reply->error = -ENOMEM;
        *length = 0;
    }
    return room;
}

int take_ids(struct reply *reply, int *ids, int room)
{
    int length = (int)take_number(reply), done = 0;
    for (; ids && done < length && done < room; done++)
        ids[done] = (int)take_number(reply);
    return reply->error ? reply->error : done;
}

void release(struct reply *reply)
{
    while (reply->blocks) {
        struct block *first = reply->blocks;
        reply->blocks = first->next;
        free(first);
    }
    reply->next = reply->end = NULL;
}

int as_status(struct reply reply)
{
    int status = reply.error ? reply.error : (int)take_number(&reply);
    release(&reply);
    return status;
}

uint64_t as_clock(struct reply reply)
{
    uint64_t clock = (uint64_t)take_number(&reply);
    release(&reply);
    return clock;
}

double as_real(struct reply reply)
{
    double real = take_real(&reply);
    release(&reply);
    return real;
}

char *as_copy(struct reply reply)
{
    char *copy = reply.error ? NULL : strdup(take_text(&reply));
    release(&reply);
    return copy;
}

char *as_kept(struct reply reply)
{
    int is_new;
    char *copy = reply.error ? NULL : keep(take_text(&reply), &is_new);
    release(&reply);
    return copy;
}
