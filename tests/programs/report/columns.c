/* A stencil that walks down columns, two at a time. It reads most of its bytes several times. */
enum { N = 2000 };
typedef double pair __attribute__((vector_size(16), aligned(8)));
#define AT(grid, y, x) (*(pair *)&grid[y][x])

double now[N][N], next[N][N];

__attribute__((noipa)) void kernel(void)
{
    for (int x = 1; x < N - 1; x += 2)
        for (int y = 1; y < N - 1; y++)
            AT(next, y, x) = AT(now, y - 1, x) + AT(now, y + 1, x) + AT(now, y, x - 1) + AT(now, y, x + 1);
}

int main(void)
{
    kernel();
}
