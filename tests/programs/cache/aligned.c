/* Enables alignment checking, as the JVM does to tell a 486 from a 386, and walks a list. */
#include <x86intrin.h>

enum { ALIGNMENT_CHECK = 1 << 18, NODES = 50000 };

static struct node {
    struct node *volatile next;
} nodes[NODES];

int main(void)
{
    long count = 0;
    for (int i = 1; i < NODES; i++)
        nodes[i - 1].next = &nodes[i];
    __writeeflags(__readeflags() | ALIGNMENT_CHECK);
    for (struct node *at = nodes; at; at = at->next)
        count++;
    int was_checked = (__readeflags() & ALIGNMENT_CHECK) != 0;
    __writeeflags(__readeflags() & ~(unsigned long long)ALIGNMENT_CHECK);
    return !(was_checked && count == NODES);
}
