/* usage: moody fails|crashes|status|path
 * The last two behave differently once the file "ran" exists, which the first run makes. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

static volatile double sum;

__attribute__((noipa)) static void add(void)
{
    for (long i = 0; i < 60000000; i++)
        sum += 1;
}

__attribute__((noipa)) static void multiply(void)
{
    for (long i = 0; i < 1000; i++)
        sum *= 3;
}

int main(int argc, char **argv)
{
    const char *mood = argc > 1 ? argv[1] : "";
    int is_second = open("ran", O_CREAT | O_EXCL, 0600) < 0;
    if (is_second && !strcmp(mood, "path"))
        multiply();
    else
        add();
    if (!strcmp(mood, "crashes"))
        raise(SIGKILL);
    return !strcmp(mood, "fails") ? 7 : !strcmp(mood, "status") && is_second;
}
