// Makes long reads and writes of every kind, and counts those that end early or have the wrong data.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { BYTES = 4 << 20, PIECES = 64, DATAGRAM = 100 };

static unsigned sent[BYTES / 4], received[BYTES / 4], scratch[BYTES / 4];
static int stream[2], datagrams[2];
static _Atomic int failures;

static struct msghdr message_of(void *data, struct iovec *pieces) {
    for (int i = 0; i < PIECES; i++)
        pieces[i] = (struct iovec){(char *)data + i * (BYTES / PIECES), BYTES / PIECES};
    return (struct msghdr){.msg_iov = pieces, .msg_iovlen = PIECES};
}

static void *receive(void *unused) {
    struct iovec pieces[PIECES];
    struct msghdr message = message_of(received, pieces);
    for (int round = 0;; round++) {
        long bytes = round % 2 ? recvmsg(stream[1], &message, MSG_WAITALL) : recv(stream[1], received, BYTES, MSG_WAITALL);
        if (bytes == 0)
            return unused;
        failures += bytes != BYTES || memcmp(sent, received, BYTES);
    }
}

int main(void) {
    for (unsigned i = 0; i < BYTES / 4; i++)
        sent[i] = i;
    struct iovec pieces[PIECES], scratch_pieces[PIECES];
    struct msghdr message = message_of(sent, pieces);
    message_of(scratch, scratch_pieces);
    int zero = open("/dev/zero", O_RDONLY);
    socketpair(AF_UNIX, SOCK_STREAM, 0, stream);
    socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams);
    pthread_t receiver;
    pthread_create(&receiver, 0, receive, 0);
    while (clock() < CLOCKS_PER_SEC) {
        failures += write(stream[0], sent, BYTES) != BYTES;
        failures += writev(stream[0], pieces, PIECES) != BYTES;
        failures += send(stream[0], sent, BYTES, 0) != BYTES;
        failures += sendmsg(stream[0], &message, 0) != BYTES;
        for (int i = 0; i < 10; i++)
            failures += readv(zero, scratch_pieces, PIECES) != BYTES;
        failures += getrandom(scratch, BYTES / 4, 0) != BYTES / 4;
        // MSG_WAITALL means nothing for a datagram, so the call must not go on to wait for another.
        for (int i = 0; i < 1000; i++) {
            send(datagrams[0], sent, DATAGRAM, 0);
            failures += recv(datagrams[1], scratch, BYTES, MSG_WAITALL) != DATAGRAM;
        }
    }
    close(stream[0]);
    pthread_join(receiver, 0);
    printf("%d failures\n", failures);
}
