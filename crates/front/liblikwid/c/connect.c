/* Connects to a server. It is started by the eaves that measures this program, or else from the
 * eaves in the library's installation prefix. */
#define _GNU_SOURCE
#include "ask.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* A server that the measuring eaves starts is neither counted with the program nor instrumented. */
static int connect_to_measurer(void)
{
    const char *name = secure_getenv("EAVES_LIKWID_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || strlen(name) >= sizeof address.sun_path)
        return -1;
    memcpy(address.sun_path + 1, name, strlen(name));
    socklen_t bytes = (socklen_t)(sizeof address.sun_family + 1 + strlen(name));
    struct ucred peer;
    int channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (channel >= 0 && (connect(channel, (struct sockaddr *)&address, bytes) ||
                         getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
                         peer.uid != geteuid())) {
        close(channel);
        return -1;
    }
    return channel;
}

/* The kernel's name for this library is absolute and free of links, unlike the loader's. */
static int find_executable(char path[PATH_MAX])
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t room = 0;
    int is_found = 0;
    while (maps && !is_found && getline(&line, &room, maps) > 0) {
        uintptr_t start, end, here = (uintptr_t)find_executable;
        char *first = strchr(line, '/'), *last = strrchr(line, '/');
        is_found = first && sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) == 2 &&
                   start <= here && here < end &&
                   snprintf(path, PATH_MAX, "%.*s/../bin/eaves", (int)(last - first), first) < PATH_MAX;
    }
    free(line);
    if (maps)
        fclose(maps);
    return is_found;
}

/* The server must not inherit the program's pipes, or their readers would wait for it too. */
static void close_the_programs_files(posix_spawn_file_actions_t *actions)
{
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        return;
    for (struct dirent *entry; (entry = readdir(open_files));)
        if (atoi(entry->d_name) > STDERR_FILENO)
            posix_spawn_file_actions_addclose(actions, atoi(entry->d_name));
    closedir(open_files);
}

/* The child starts the server and exits, so that the program's `wait` never sees either. The server
 * exits when the socket closes. */
static int start_server(void)
{
    char path[PATH_MAX];
    int ends[2];
    if (!find_executable(path) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    close_the_programs_files(&actions);

    /* Only these variables are passed on, so that the program's preloads and pinning skip eaves. */
    char *environment[8] = {0};
    int passed = 0;
    for (char **entry = environ; entry && *entry && passed < 7; entry++)
        if (!strncmp(*entry, "HOME=", 5) || !strncmp(*entry, "XDG_CONFIG_HOME=", 16) ||
            !strncmp(*entry, "EAVES_CACHE=", 12) || !strncmp(*entry, "EAVES_GROUP_PATH=", 17))
            environment[passed++] = *entry;

    pid_t child;
    int error = posix_spawn(&child, path, &actions, NULL,
                            (char *[]){"eaves", "likwid", "library-start", NULL}, environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return -1;
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return ends[0];
}

int connect_to_eaves(void)
{
    int channel = connect_to_measurer();
    if (channel < 0)
        channel = start_server();
    if (channel < 0 || channel > STDERR_FILENO)
        return channel;
    /* If the program has closed a standard stream, its output must not end up in the socket. */
    int moved = fcntl(channel, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(channel);
    return moved;
}
