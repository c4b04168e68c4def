/* usage: partial whole|daemon|helper|open|stray
 * Does 1000 additions in each of the regions "first" and "second", and then what the argument says. */
#include <eaves.h>
#include <string.h>
#include <unistd.h>

static void add(void)
{
    double sum = 0;
    for (int i = 0; i < 1000; i++)
        __asm__ volatile("addsd %1, %0" : "+x"(sum) : "x"(1.0));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    eaves_start("first"), add(), eaves_stop("first");
    eaves_start("second"), add(), eaves_stop("second");
    if (!strcmp(argv[1], "open"))
        eaves_start("second");
    if (!strcmp(argv[1], "stray"))
        eaves_stop("second");
    /* The parent leaves at once, perhaps before its child has run. The child stays as long as eaves. */
    pid_t eaves = getppid();
    if (!strcmp(argv[1], "daemon") && daemon(0, 0) == 0)
        while (getpgid(eaves) != -1)
            usleep(200000);
    /* This child works once its parent has gone. */
    int ends[2];
    if (!strcmp(argv[1], "helper") && pipe(ends) == 0 && fork() == 0) {
        char byte;
        close(ends[1]);
        if (read(ends[0], &byte, 1) == 0)
            add();
    }
}
