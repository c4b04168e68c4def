// Sends its standard input to the helper's socket, and prints the answers.
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void copy(int from, int to) {
    char bytes[65536];
    for (ssize_t count; (count = read(from, bytes, sizeof bytes)) > 0 && write(to, bytes, count) == count;) {}
}

int main(void) {
    struct sockaddr_un address = {AF_UNIX, "/run/eaves/helper.sock"};
    int helper = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(helper, (struct sockaddr *)&address, sizeof address)) return perror("connect"), 1;
    signal(SIGPIPE, SIG_IGN);
    copy(0, helper);
    shutdown(helper, SHUT_WR);
    copy(helper, 1);
}
