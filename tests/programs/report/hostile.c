/* Its function, its region, its file and its source all look like markup. */
#include <eaves.h>

double a[4000];

void work(void) __asm__("\"<img src=x onerror=window.hacked=1>\"");
void __attribute__((noipa)) work(void)
{
#line 9 "<script>window.hacked=2</script>/\"'><b>.c"
    for (int i = 0; i < 4000; i++)
        a[i] = a[i] * 0.5 + 1;
}

#line 15 __BASE_FILE__
void __attribute__((noipa)) lighter(void)
{
    for (int i = 0; i < 2500; i++) /* </code></script><script>window.hacked=3</script> */
        a[i] = a[i] * 0.25 + 2;
}

int main(void)
{
    eaves_start("=</svg><svg onload=window.hacked=4>");
    for (int round = 0; round < 200000; round++)
        work(), lighter();
    eaves_stop("=</svg><svg onload=window.hacked=4>");
}
